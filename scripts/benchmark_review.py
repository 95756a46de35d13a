"""What answers do to a tagger. It prints the tables of docs/results/answers.md.

Give the data folder, and run folders that hold models of the far benchmark, of plt and of ben.
"""

import argparse
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from benchmarking import FAR, column_means, print_table, treebank, treebank_path

import bibletensor
from bibletensor import Model
from bibletensor.commands.correct import cross_validate
from bibletensor.commands.questions import choose_words
from bibletensor.corpus.answers import Answers, TaggedWords
from bibletensor.corpus.references import select_books
from bibletensor.corpus.tagsets import CONTENT_TAGS, FUNCTION_TAGS, UD, UD_TO_UNIVERSAL
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.formats.answers import read_answers
from bibletensor.formats.bibles import BibleFiles
from bibletensor.projection.dictionary import TagDictionary

AMOUNTS = (25, 100, 300, 1000)
HARM_AMOUNTS = (5, 30, 100, 1000)
SPEAKER_TOKENS = 20_000
WRONG_SHARE = 0.1
MINUTES = (30, 60, 120, 240)
FIRST_HALF_HOUR = 20  # The annotator tagged this many sentences in it.
BENGALI_TOKENS = (1000, 5000, 50_000)
THIRD_TAGSET = {
    "NOUN": "n", "PROPN": "n", "VERB": "v", "AUX": "v", "ADJ": "mod", "ADV": "mod", "PRON": "pro", "DET": "pro",
    "ADP": "rel", "CCONJ": "link", "SCONJ": "link", "NUM": "num", "PART": "prt", "INTJ": "prt", "X": "prt",
    "SYM": "mark", "PUNCT": "mark",
}  # fmt: skip

Sentences = list[TaggedWords]


class Remembering:
    """A tagger that tags each text only once, as the same one is scored after many corrections."""

    def __init__(self, model: Model) -> None:
        self.tagger = model.tagger
        self.kept: dict[tuple[int, int], torch.Tensor] = {}

    def probabilities(self, text: Text) -> torch.Tensor:
        """Return the tagger's probabilities."""
        key = hash(tuple(text.words)), hash(tuple(text.tokens.tolist()))
        if key not in self.kept:
            self.kept[key] = self.tagger.probabilities(text)
        return self.kept[key]


class WithoutBible(NamedTuple):
    """A tagger that knows only how common each tag is in the answers."""

    shares: torch.Tensor

    def probabilities(self, text: Text) -> torch.Tensor:
        """Say the same of every token."""
        return self.shares.expand(len(text.tokens), -1)


class Speaker(NamedTuple):
    """The text that a simulated speaker's answers come from, and the text that is scored."""

    known: Sentences
    scored: Sentences


def load(language: str) -> Model:
    """Open a language's model from the first run that has it."""
    path = next(path for run in OPTIONS.runs if (path := run / "models" / f"{language}.safetensors").exists())
    model = bibletensor.load(path, OPTIONS.device)
    return replace(model, tagger=Remembering(model))


@cache
def find_speaker(language: str) -> Speaker:
    """Take the start of the training file and all of dev or, if there is no such file, the two halves of dev."""

    def sentences(tagged: TaggedText) -> Sentences:
        tags = tagged.text.strings(tagged.tags, [*tagged.tagset, None])
        return [list(zip(*pair, strict=True)) for pair in zip(tagged.text.sentences(), tags, strict=True)]

    dev = sentences(treebank(OPTIONS, language, "dev"))
    if treebank_path(OPTIONS, language, "train").exists():
        return Speaker(first_sentences(sentences(treebank(OPTIONS, language, "train")), SPEAKER_TOKENS), dev)
    half = (len(dev) + 1) // 2
    return Speaker(dev[:half], dev[half:])


def first_sentences(sentences: Sentences, tokens: int) -> Sentences:
    """Return as many sentences as it takes to reach that many tokens."""
    return sentences[: len(text_of(sentences).within(torch.arange(len(sentences)), tokens))]


def text_of(sentences: Sentences) -> Text:
    """Return the words without their tags."""
    return Text.from_sentences([word for word, _ in sentence] for sentence in sentences)


def renamed(sentences: Sentences) -> Sentences:
    """Put UD's tags into the third tagset."""
    return [[(word, THIRD_TAGSET.get(tag)) for word, tag in sentence] for sentence in sentences]


def tag_counts(model: Model, sentences: Sentences) -> dict[str, Counter]:
    """Count the tags of each word, by its key."""
    counts = defaultdict(Counter)
    for sentence in sentences:
        for word, tag in sentence:
            if tag:
                counts[model.tokeniser.key(word)][tag] += 1
    return counts


def tag_pairs(model: Model, gold: Sentences) -> list[tuple[str, str]]:
    """Pair each gold tag with the model's."""
    predicted = map(model.tagset.__getitem__, model.tag_ids(text_of(gold)).tolist())
    tags = (tag for sentence in gold for _, tag in sentence)
    return [pair for pair in zip(tags, predicted, strict=True) if pair[0]]


def accuracy(model: Model, gold: Sentences, merge: Callable[[str], str] = str) -> float:
    """Return the percentage of right tags, after `merge` has made them coarser."""
    return 100 * fmean(merge(tag) == merge(predicted) for tag, predicted in tag_pairs(model, gold))


def asked_words(model: Model, text: Text, most: int) -> list[str]:
    """Return the words of a review sheet."""
    words = model.tokeniser.looked_up(text).keyed
    return [words.words[word] for word in choose_words(model, words, model.predict(text), most)]


def usual_answers(asked: Sequence[str], counts: dict[str, Counter], wrong_share: float = 0) -> Answers:
    """Give each known word its commonest tag. A wrong answer is the tag of another of the words asked."""
    chance = random.Random(asked[0])  # Each language then has its wrong answers at other places in the sheet.
    right = {word: counts[word].most_common(1)[0][0] for word in asked if word in counts}
    given = {}
    for word, tag in right.items():
        others = [other for other in right.values() if other != tag]
        given[word] = (chance.choice(others) if others and chance.random() < wrong_share else tag,)
    return Answers(given, [])


def speaker() -> None:
    """Print the mean accuracy on 12 tags against the number of answers, for each way of giving them."""
    found = defaultdict(dict)
    for language in OPTIONS.languages:
        model = load(language)
        known, scored = find_speaker(language)
        counts = tag_counts(model, known)
        bible = BibleFiles.at(next(OPTIONS.data.glob(f"bibles/{language}.*"))).read(select_books("NT")).text
        from_text, from_bible = (asked_words(model, text, max(AMOUNTS)) for text in (text_of(known), bible))
        ways = {
            "words from modern text": [usual_answers(from_text[:count], counts) for count in AMOUNTS],
            "the same, one in ten wrong": [usual_answers(from_text[:count], counts, WRONG_SHARE) for count in AMOUNTS],
            "words from the Bible": [usual_answers(from_bible[:count], counts) for count in AMOUNTS],
            "tokens of running text": [Answers({}, first_sentences(known, count)) for count in AMOUNTS],
        }
        for way, rounds in ways.items():
            models = [model, *map(model.corrected, rounds)]
            found[way][language] = [accuracy(each, scored, UD_TO_UNIVERSAL.get) for each in models]
    print_table(["answers", "0", *map(str, AMOUNTS)], {way: column_means(found[way]) for way in found}, with_mean=False)


def mixes(counts: dict[str, Counter]) -> dict[str, list[list[str]]]:
    """List the words in several biased orders, by the kind of bias."""
    commonest = sorted(counts, key=lambda word: -counts[word].total())
    shuffled = random.Random(0).sample(commonest, len(commonest))

    def tagged(tags: Iterable[str], words: list[str]) -> list[str]:
        return [word for word in words if counts[word].most_common(1)[0][0] in tags]

    return {
        "function words": [tagged(FUNCTION_TAGS, commonest)],
        "one tag": [tagged([tag], commonest) for tag in ("NOUN", "VERB", "AUX")],
        "two tags": [tagged(tags, shuffled) for tags in (["NOUN", "ADP"], ["VERB", "ADJ"])],
        "rare words": [[word for word in shuffled if counts[word].total() == 1]],
        "random words": [shuffled],
    }


def harm() -> None:
    """Print the worst that right answers do to any language. They give all of a word's tags in the scored text."""
    found = defaultdict(list)
    for language in OPTIONS.languages:
        model = load(language)
        scored = find_speaker(language).scored
        counts = tag_counts(model, scored)
        before = tag_pairs(model, scored)
        content = [place for place, (tag, predicted) in enumerate(before) if tag == predicted and tag in CONTENT_TAGS]
        for mix, orders in mixes(counts).items():
            for words in dict.fromkeys(tuple(order[:count]) for order in orders for count in HARM_AMOUNTS if order):
                answers = Answers({word: tuple(dict(counts[word].most_common())) for word in words}, [])
                after = tag_pairs(model.corrected(answers), scored)
                change = 100 * fmean((c == d) - (a == b) for (a, b), (c, d) in zip(before, after, strict=True))
                turned = 100 * fmean(after[place][1] in FUNCTION_TAGS for place in content)
                found[mix].append((change, turned, f"{language}, {len(words)}"))
    rows = {}
    for mix, trials in found.items():
        worst = min(trials)
        most_turned = max(trials, key=lambda trial: trial[1])
        rows[mix] = [str(len(trials)), f"{worst[0]:+.2f} ({worst[2]})", f"{most_turned[1]:.2f} ({most_turned[2]})"]
    print_table(["answers", "trials", "worst change", "most content words lost, %"], rows, with_mean=False)


def without_bible(model: Model, answers: Answers) -> Model:
    """Learn from the answers in the same way, with no tagger or text beneath them."""
    tagset = tuple(answers.used_tags())
    counts = answers.as_text(tagset).word_tag_counts().sum(0).float().to(model.device)
    no_text = TagDictionary([" "], tagset, counts[None])
    return Model(model.language, WithoutBible(counts / counts.sum()), model.tokeniser, no_text).corrected(answers)


def with_and_without_bible(language: str, trials: dict[str, tuple[Answers, Sentences]]) -> None:
    """Print the accuracy in a corpus's own tags, and the estimate that `correct` gives."""
    model = load(language)
    rows = {}
    for name, (answers, gold) in trials.items():
        corrected = model.corrected(answers)
        rows[name] = [accuracy(corrected, gold), accuracy(without_bible(model, answers), gold)]
        rows[name].append(cross_validate(corrected).accuracy)
    print_table(["answers", "with the Bible", "without", "estimate"], rows, with_mean=False)


def read_own(name: str) -> Answers:
    """Read a file of the data in its own tags."""
    return read_answers([OPTIONS.data / name], UD, own_tags=True)


def malagasy() -> None:
    """Learn from what annotators did against the clock."""
    gold = read_own("malagasy/sentences.tsv").sentences
    trials = {f"{minutes} minutes of words": (read_own(f"malagasy/words-{minutes}.tsv"), gold) for minutes in MINUTES}
    trials["30 minutes of sentences"] = (Answers({}, gold[:FIRST_HALF_HOUR]), gold[FIRST_HALF_HOUR:])
    with_and_without_bible("plt", trials)


def bengali() -> None:
    """Learn from the first sentences of a tagged corpus."""
    train, test = (read_own(f"bengali/ben-{split}.tsv.gz").sentences for split in ("train", "test"))
    trials = {f"{count:,} tokens": (Answers({}, first_sentences(train, count)), test) for count in BENGALI_TOKENS}
    with_and_without_bible("ben", trials)


def third_tagset() -> None:
    """Answer sheets in a renamed and merged UD, and then add a round of nouns, or of function words, alone."""
    rows = {}
    for language in OPTIONS.languages:
        model = load(language)
        known, scored = map(renamed, find_speaker(language))
        counts = tag_counts(model, known)
        asked = asked_words(model, text_of(known), 2 * AMOUNTS[1])
        first = model.corrected(usual_answers(asked[: AMOUNTS[1]], counts))
        second = first.corrected(usual_answers(asked_words(first, text_of(known), AMOUNTS[1]), counts))
        orders = mixes(tag_counts(model, find_speaker(language).known))
        biased = [usual_answers(orders[mix][0][: max(AMOUNTS)], counts) for mix in ("one tag", "function words")]
        models = [model, first, second, *map(first.corrected, biased)]
        scores = [accuracy(each, scored, lambda tag: THIRD_TAGSET.get(tag, tag)) for each in models]
        validation = cross_validate(first)
        rows[language] = [*scores, validation.accuracy, validation.next_round]
    header = ["UD, renamed", "100 words", "200", "100 + nouns", "100 + function words", "estimate", "estimated gain"]
    print_table(["language", *header], rows)
    errors = [(abs(row[5] - row[1]), abs(row[6] - (row[2] - row[1]))) for row in rows.values()]
    print(
        "The estimate is off by {:.1f}, and that of the gain by {:.1f}.".format(*map(fmean, zip(*errors, strict=True)))
    )


SECTIONS = {section.__name__: section for section in (speaker, harm, malagasy, bengali, third_tagset)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("runs", type=Path, nargs="+", metavar="RUN")
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--languages", nargs="+", default=FAR)
    parser.add_argument("--device", default="auto")
    OPTIONS = parser.parse_args()
    for name in OPTIONS.only:
        SECTIONS[name]()
