"""The gold lemmas and gold links that lexemes and glosses are fitted to and scored on."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from math import comb
from pathlib import Path
from typing import NamedTuple

import regex
import torch
from torch import Tensor

from bibletensor.commands.gloss_inputs import GlossInputs, NamedBible
from bibletensor.commands.written_bible import WrittenBible
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import select_books
from bibletensor.corpus.text import Text
from bibletensor.evaluation.alignment import read_gold_links
from bibletensor.formats.bibles import BibleFiles
from bibletensor.pipeline.stored_run import StoredRun
from bibletensor.runtime.cache import Cache
from bibletensor.runtime.files import read_lines

LEXEME_BENCHMARK = ("ara", "gla", "heb", "hin", "kir", "pes", "quc", "tam", "urd", "wol")
HELD_OUT = ("eus", "fin", "hun", "ind", "rus", "tur")
# Each set of gold links has the side of its bitext that is glossed.
GLOSS_SETS = {"ult-grc-eng": 0, "helfi-grc-fin": 1, "helfi-heb-fin": 0}
COMPARED_LETTERS = 4  # A gloss is right if it starts with the same letters as the wanted word.
RARE_COUNT = 2
CPU = torch.device("cpu")

_ACCENTS_AND_POINTS = regex.compile(r"[\p{Mn}&&[\p{Inherited}\p{Hebrew}]]", regex.VERSION1)


def plain(word: str) -> str:
    """Write a word without capitals, accents or vowel points, in which the gold files and the Bibles differ."""
    return _ACCENTS_AND_POINTS.sub("", unicodedata.normalize("NFD", word.lower()))


def read_lemmas(data: Path, language: str, bible: Bible) -> dict[str, tuple[str, str]]:
    """Map the plain key of each form of a treebank to its key and its commonest lemma."""
    rows = [line.split("\t") for number, line in read_lines(data / "lemmas" / f"{language}.tsv.gz") if number > 1]
    rows.sort(key=lambda row: int(row[3]))
    keys = [bible.tokeniser.key(form) for form, *_ in rows]
    return {plain(key): (key, lemma) for key, (_, _, lemma, _) in zip(keys, rows, strict=True)}


def gold_lemmas(text: Text, lemmas: dict[str, tuple[str, str]]) -> dict[int, str]:
    """Give lemmas to the words of a lower-case Bible. Of words that differ only in accents, the commonest counts."""
    word_of = {plain(text.words[word]): word for word in text.word_counts().argsort(stable=True).tolist()}
    return {word: lemmas[form][1] for form, word in word_of.items() if form in lemmas}


def pairwise_scores(lemmas_and_groups: Iterable[tuple[str, object]]) -> list[float]:
    """Return the F1 and the precision of the claim that two forms are one lexeme, in percent."""
    items = list(lemmas_and_groups)
    wanted, claimed, right = (
        sum(comb(size, 2) for size in Counter(labels).values()) for labels in (*zip(*items, strict=True), items)
    )
    return [200 * right / max(1, wanted + claimed), 100 * right / max(1, claimed)]


def run_blocks(run: StoredRun, language: str) -> tuple[dict[str, Bible], dict[str, Tensor]]:
    """Return the Bibles of a language and of its sources, and its mutual links into each source."""
    sources = [name for name in run.metrics["supervised"] if name != language]
    tensor = run.tensor(language, *sources)
    return dict(tensor.bibles), dict(zip(sources, tensor.blocks(language, sources, mutual=True), strict=True))


class GoldGloss(NamedTuple):
    """A word of an annotated verse. Its gloss should be the rarest word that it is surely linked with."""

    token: int | None  # This is its token in the Bible, unless that was tokenised otherwise.
    wanted: str | None  # This is the start of that gloss. It is None for a word without any link.
    is_rare: bool


class GlossSet:
    """A set of gold links, as two Bibles of which one is glossed."""

    def __init__(self, data: Path, name: str, folder: Path, cache: str | None) -> None:
        source = data / "alignments" / name
        self._order = slice(None, None, -1 if GLOSS_SETS[name] else 1)
        self._references = [line for _, line in read_lines(source / "refs.txt.gz")]
        self._verses = [line.split(" ||| ")[self._order] for _, line in read_lines(source / "bitext.txt.gz")]
        self._links = read_gold_links(source / "gold.txt")
        bibles = []
        for side, code in enumerate(("qaa", "qab")):
            path = folder / name / f"{code}.tsv"
            path.parent.mkdir(parents=True, exist_ok=True)
            lines = map("{}\t{}\n".format, self._references, (verse[side] for verse in self._verses))
            path.write_text("".join(lines), encoding="utf-8")
            bibles.append(NamedBible(code, BibleFiles(path, [path], None)))
        self.inputs = GlossInputs(*bibles, select_books("all"), None, Cache(cache, CPU))

    def gold(self, written: WrittenBible) -> list[GoldGloss]:
        """List the annotated words, but for those that have only possible links."""
        sides = [Text.from_sentences(verse[side].split() for verse in self._verses).map_words(plain) for side in (0, 1)]
        counts, other_counts = (dict(zip(side.words, side.word_counts().tolist(), strict=True)) for side in sides)
        verse_ids = {written.reference(verse): verse for verse in range(len(written.texts))}
        forms = written.forms.map_words(plain).sentences()
        found = []
        annotated = zip(self._references, *(side.sentences() for side in sides), self._links, strict=False)
        for reference, words, others, links in annotated:
            tokens = defaultdict(list)
            if (verse := verse_ids.get(reference)) is not None:
                for token, form in enumerate(forms[verse], int(written.forms.offsets[verse])):
                    tokens[form].append(token)
            sure, possible = (sorted(link[self._order] for link in kind) for kind in links)
            for position, word in enumerate(words):
                token = tokens[word].pop(0) if tokens[word] else None
                partners = [others[other] for own, other in sure if own == position]
                if word[:1].isalpha() and (partners or all(own != position for own, _ in possible)):
                    wanted = min(partners, key=other_counts.__getitem__)[:COMPARED_LETTERS] if partners else None
                    found.append(GoldGloss(token, wanted, counts[word] <= RARE_COUNT))
        return found
