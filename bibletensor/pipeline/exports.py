"""A finished run's data, for other tools. Links come from the cache, or are aligned again."""

import unicodedata
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import torch
import yaml

from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.settings import ALIGNERS
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible, choose_verses
from bibletensor.corpus.references import format_reference, select_books
from bibletensor.corpus.text import offsets_of
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.formats.conllu import new_sentence
from bibletensor.formats.files import read_bytes
from bibletensor.formats.tsv import tsv_line
from bibletensor.pipeline.alignments import CachedPairs
from bibletensor.pipeline.cache import Cache
from bibletensor.pipeline.inputs import load_bible, renumbered
from bibletensor.pipeline.run_folder import read_metrics
from bibletensor.pipeline.tools import tag_sentences
from bibletensor.taggers.model import Model

LEAST_SHARE = 0.1  # of a word's links, for a translation to be listed


def _is_word(token: str) -> bool:
    return any(map(str.isalpha, token))


class StoredRun:
    def __init__(self, folder: Path, device: torch.device) -> None:
        self.folder, self.device, self.metrics = folder, device, read_metrics(folder)
        if "data" not in self.metrics:
            raise UserError(f"{folder} has no Bibles. Give the out folder of a finished train.")
        self.config = yaml.safe_load(read_bytes(folder / "config.yaml", 1))

    def _described(self, name: str) -> dict[str, str]:
        if name not in self.metrics["data"]:
            raise UserError(f"{self.folder} has no language {name}. It has: {' '.join(self.metrics['data'])}.")
        return self.metrics["data"][name]

    def _files(self, name: str) -> BibleFiles:
        paths = list(map(Path, self._described(name)["files"]))
        return BibleFiles(paths[0] if len(paths) == 1 else paths[0].parent, paths)

    def _model(self, name: str) -> Model:
        self._described(name)
        paths = [self.folder / "models" / f"{name}{kind}.safetensors" for kind in ("", ".supervised")]
        return Model.load(next(filter(Path.exists, paths), paths[0]), self.device)

    def _tensor(self, *names: str) -> AlignmentTensor:
        if len(set(names)) < 2:
            raise UserError("Give two different languages.")
        cache, books = Cache(self.config["cache"], self.device), select_books(self.config["books"])

        def load(name: str) -> Bible:
            read, pivot = load_bible(self._files(name), books, cache), self.metrics["pivot"]
            bible = renumbered(read, load_bible(self._files(pivot), books, cache), cache) if pivot else read
            # On another device, a near tie in verse matching may fall the other way.
            described = self._described(name)
            if bible.digest != described["digest"] and read.digest != described.get("read_digest"):
                raise UserError(f"{self._files(name)} is not read as it was in this run. Train again.")
            return bible

        bibles, aligner = {name: load(name) for name in names}, dict(self.config["aligner"])
        return AlignmentTensor(bibles, CachedPairs(bibles, ALIGNERS[aligner.pop("name")](**aligner), cache))

    def bible(self, name: str) -> Iterator[str]:
        """CoNLL-U, a sentence per verse, in the file's own numbering."""
        model = self._model(name)
        verses, _ = choose_verses(self._files(name).verses(), set(select_books(self.config["books"])))
        sentences = (
            new_sentence(
                format_reference(place, spans).replace(" ", "_"),
                *model.tokeniser.spaced_tokens(unicodedata.normalize("NFC", text)),
            )
            for place, text, spans in verses
        )
        return tag_sentences(model, sentences)

    def dictionary(self, name: str) -> Iterator[str]:
        """Each word's projected tags, by falling weight."""
        dictionary = self._model(name).dictionary
        totals = dictionary.weights.sum(1)
        shares, tags = (
            values.tolist()
            for values in (dictionary.weights / totals[:, None]).sort(dim=1, descending=True, stable=True)
        )
        yield tsv_line(["word", "tag", "share"])
        for word in totals.argsort(descending=True, stable=True).tolist():
            rows = zip(tags[word], shares[word], strict=True) if _is_word(dictionary.words[word]) else ()
            yield from (
                tsv_line([dictionary.words[word], dictionary.tagset[tag], f"{share:.3f}"])
                for tag, share in rows
                if share > 0
            )

    def words(self, name: str, other: str) -> Iterator[str]:
        """Lower-case words that link both ways, the commonest first."""
        tensor = self._tensor(name, other)
        own, theirs = (tensor.bibles[language].lower_case for language in (name, other))
        partners, _ = tensor.links(name, other, mutual=True)
        keys = (own.tokens * len(theirs.words) + theirs.tokens[partners])[partners >= 0]
        keys, counts = keys.unique(return_counts=True)
        totals = own.tokens[partners >= 0].bincount()[keys // len(theirs.words)]
        yield tsv_line([name, other, "links", "share"])
        for total, word, count, partner in sorted(
            zip(
                *(
                    values.tolist()
                    for values in (-totals, keys // len(theirs.words), -counts, keys % len(theirs.words))
                ),
                strict=True,
            )
        ):
            if count / total >= LEAST_SHARE and _is_word(own.words[word]) and _is_word(theirs.words[partner]):
                yield tsv_line([own.words[word], theirs.words[partner], -count, f"{count / total:.3f}"])

    def bitext(self, name: str, other: str) -> Iterator[str]:
        bibles = self._tensor(name, other).bibles
        sides = bibles[name].shared_passages(bibles[other])
        verses = bibles[name].text.sentence_ids()[sides[0].tokens]
        first, last = (
            bibles[name].references[verses[sides[0].text.offsets[:-1]]],
            bibles[name].ends[verses[sides[0].text.offsets[1:] - 1]],
        )
        written = (
            side.text.strings(bibles[language].text.tokens[side.tokens], bibles[language].text.words)
            for side, language in zip(sides, (name, other), strict=True)
        )
        for start, end, left, right in zip(first.tolist(), last.tolist(), *written, strict=True):
            yield f"{format_reference(start, end - start + 1)}\t{' '.join(left)} ||| {' '.join(right)}\n"

    def links(self, name: str, other: str) -> Iterator[str]:
        """The links that are best both ways, each with the product of its two posteriors."""
        tensor = self._tensor(name, other)
        own, theirs = tensor.bibles[name].shared_passages(tensor.bibles[other])
        partners, weights = (values[own.tokens] for values in tensor.links(name, other, mutual=True))
        linked = partners >= 0
        columns = (
            own.text.positions()[linked],
            theirs.text.positions()[torch.searchsorted(theirs.tokens, partners[linked])],
            weights[linked] / FULL_WEIGHT,
        )
        written = list(map("{}-{}:{:.2f}".format, *(column.tolist() for column in columns)))
        for start, end in pairwise(offsets_of(linked.long())[own.text.offsets].tolist()):
            yield " ".join(written[start:end]) + "\n"
