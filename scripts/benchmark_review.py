"""Accuracy on the far benchmark against a simulated speaker's answers. It prints tables and draws review.png.

The speaker answers a word with its commonest gold tag in text apart from the scored text. That text is the start of
the language's training file or, where there is none, the first half of its dev file. The rest of dev is scored.
"""

import random
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from benchmarking import FAR, column_means, load, parse_options, print_table, run, treebank, treebank_path
from matplotlib.figure import Figure

from bibletensor import Model
from bibletensor.commands.review import choose_words
from bibletensor.commands.word_use import tag_text
from bibletensor.corpus.answers import Answers, TaggedWords
from bibletensor.corpus.references import select_books
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.evaluation.scores import score_model
from bibletensor.formats.bibles import BibleFiles

AMOUNTS = (25, 50, 100, 300, 1000)
SPEAKER_TOKENS = 20_000
WRONG_SHARE = 0.1
FEW_LABELS = (1, 7, 20, 50)
RANDOM_MIXES = 5
FEW_LABELS_LANGUAGES = ("hau", "hin", "kor", "tam", "yor")


class Speaker(NamedTuple):
    """The text that a speaker's answers come from, and the text that is scored."""

    known: TaggedText
    scored: TaggedText

    def sentences(self) -> list[TaggedWords]:
        """Return the known text as words with their tags."""
        text = self.known.text
        tags = text.strings(self.known.tags, self.known.tagset)
        return [list(zip(*sentence, strict=True)) for sentence in zip(text.sentences(), tags, strict=True)]

    def usual_tags(self) -> dict[str, str]:
        """Return each lower-case word's commonest tag."""
        counts = defaultdict(Counter)
        for sentence in self.sentences():
            for word, tag in sentence:
                counts[word.lower()][tag] += 1
        return {word: tags.most_common(1)[0][0] for word, tags in counts.items()}


def find_speaker(options: Namespace, language: str) -> Speaker:
    """Divide a language's tagged text."""

    def part(tagged: TaggedText, sentences: torch.Tensor) -> TaggedText:
        chosen = tagged.select(sentences)
        return TaggedText(chosen.text.compact(), chosen.tags, chosen.tagset)

    dev = treebank(options, language, "dev")
    if treebank_path(options, language, "train").exists():
        train = treebank(options, language, "train")
        return Speaker(part(train, train.text.within(torch.arange(train.text.sentence_count), SPEAKER_TOKENS)), dev)
    return Speaker(*(part(dev, half) for half in torch.arange(dev.text.sentence_count).chunk(2)))


def accuracy(model: Model, answers: Answers, speaker: Speaker) -> float:
    """Correct a model, and score it on 12 tags."""
    return score_model(model.corrected(answers), speaker.scored)["accuracy_12_tags"]


def answer_words(asked: Sequence[str], usual: dict[str, str], wrong_share: float = 0) -> Answers:
    """Answer the words that the speaker's text has. A wrong answer is the tag of another of the words asked."""
    chance = random.Random(asked[0])  # Each language then has its wrong answers at other places in the sheet.
    right = {word: usual[word] for word in asked if word in usual}
    given = {}
    for word, tag in right.items():
        others = [other for other in right.values() if other != tag]
        given[word] = (chance.choice(others) if others and chance.random() < wrong_share else tag,)
    return Answers(given, [])


def label_tokens(sentences: list[TaggedWords], count: int) -> Answers:
    """Tag exactly that many tokens of running text, from its start."""
    labelled = []
    for sentence in sentences:
        if count > 0:
            labelled.append([(word, tag if place < count else None) for place, (word, tag) in enumerate(sentence)])
        count -= len(sentence)
    return Answers({}, labelled)


def language_curves(model: Model, speaker: Speaker, bible: Text) -> dict[str, list[float]]:
    """Return the accuracy with no answers and after each amount of them, for each way of giving them."""
    usual = speaker.usual_tags()
    from_text = choose_words(model, speaker.known.text, tag_text(model, speaker.known.text), max(AMOUNTS))
    from_bible = choose_words(model, bible, tag_text(model, bible), max(AMOUNTS))
    sentences = speaker.sentences()
    ways = {
        "words from modern text": lambda count: answer_words(from_text[:count], usual),
        "the same, with one answer in ten wrong": lambda count: answer_words(from_text[:count], usual, WRONG_SHARE),
        "words from the Bible": lambda count: answer_words(from_bible[:count], usual),
        "tokens of running text": lambda count: label_tokens(sentences, count),
    }
    start = score_model(model, speaker.scored)["accuracy_12_tags"]
    return {
        way: [start, *(accuracy(model, answers(count), speaker) for count in AMOUNTS)] for way, answers in ways.items()
    }


def curves(options: Namespace) -> None:
    """Print and draw the mean accuracy against the number of answers."""
    found = {}
    for name in FAR:
        bible = BibleFiles.at(next(options.data.glob(f"bibles/{name}.*"))).read(select_books("NT"))
        found[name] = language_curves(load(options, "far", name), find_speaker(options, name), bible.text)
    means = {way: column_means({name: found[name][way] for name in FAR}) for way in found[FAR[0]]}
    print_table(["answers", "0", *map(str, AMOUNTS)], means, with_mean=False)

    figure = Figure(figsize=(6.5, 4), layout="constrained")
    axes = figure.subplots()
    for way, values in means.items():
        axes.plot([0, *AMOUNTS], values, marker="o", label=way)
    axes.set_xscale("symlog", linthresh=AMOUNTS[0], linscale=0.3)
    axes.set_xticks([0, *AMOUNTS], labels=[0, *AMOUNTS])
    axes.set(xlabel="words asked, or tokens labelled", ylabel="accuracy on 12 tags, %", title="A simulated speaker")
    axes.legend()
    figure.savefig(options.out / "review.png", dpi=110)


def few_labels(options: Namespace) -> None:
    """Print the worst change that a few right answers make: all of one tag, for each tag in turn, or of any tags."""
    rows = {}
    for name in FEW_LABELS_LANGUAGES:
        model = load(options, "far", name)
        speaker = find_speaker(options, name)
        usual = speaker.usual_tags()
        mixes = [random.Random(seed).sample(sorted(usual), len(usual)) for seed in range(RANDOM_MIXES)]
        mixes += [[word for word in mixes[0] if usual[word] == tag] for tag in sorted(set(usual.values()))]
        start = score_model(model, speaker.scored)["accuracy_12_tags"]
        rows[name] = [
            f"{min(accuracy(model, answer_words(mix[:count], usual), speaker) for mix in mixes) - start:+.2f}"
            for count in FEW_LABELS
        ]
    print_table(["language", *map(str, FEW_LABELS)], rows, with_mean=False)


if __name__ == "__main__":
    sections = {job.__name__: job for job in (curves, few_labels)}
    chosen = parse_options(__doc__, list(sections))
    run(chosen, "far", FAR)
    for section in chosen.only:
        sections[section](chosen)
