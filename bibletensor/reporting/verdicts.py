"""How far to trust a tagger, and what to do with it next, in words for someone who is no programmer."""

import re
import shlex
from pathlib import Path
from typing import NamedTuple

import langcodes

from bibletensor.evaluation.scores import Scores
from bibletensor.reporting.tables import LEFT_OUT, format_range
from bibletensor.taggers.protocol import ENCODER_NOT_USED, ENCODER_USED

# A tagger gets the first headline whose least accuracy it reaches.
HEADLINES = {
    90: "good enough for most uses.",
    80: "good, but check what matters.",
    65: "a useful first draft, with many mistakes.",
    0: "rough, and in need of a speaker's answers.",
}
LEAST_TEST_WORDS = 500  # A score on fewer can be 5 points off by chance.
ENCODER_SENTENCES = {
    ENCODER_USED: "The pretrained encoder knows this language, so the tagger uses it, and needs it wherever it runs.",
    ENCODER_NOT_USED: "The pretrained encoder does not know this language, so the tagger neither uses nor needs it.",
}
UNJUDGED = "not judged, for want of enough tagged text."


class Verdict(NamedTuple):
    """A judgement of one tagger."""

    headline: str
    figure: str  # This is the accuracy behind the headline, in brief.
    details: list[str]  # Each is a sentence.


class Step(NamedTuple):
    """Something to do, and the commands that do it."""

    advice: str
    commands: list[str]


def language_title(name: str) -> str:
    """Put a language's English name before a Bible's, if its code has one: `Wolof (wol)`."""
    code = name.partition("-")[0]
    if len(code) == 3 and langcodes.tag_is_valid(code):
        english = langcodes.Language.get(code).display_name()
        if not english.startswith("Unknown"):
            return f"{english} ({name})"
    return name


def judge(scores: Scores) -> Verdict:
    """Judge a tagger by its test file or, if that is missing or small, by its estimate."""
    measured = scores.get("accuracy")
    estimate = scores.get("estimate")
    details = _describe_test(scores) + _describe_estimate(scores)
    if "encoder" in scores:
        details.append(ENCODER_SENTENCES[scores["encoder"]])
    if measured is not None and scores["tokens"] >= LEAST_TEST_WORDS:
        return Verdict(_headline(measured), f"{measured:.0f}%", details)
    if estimate is None:
        return Verdict(
            UNJUDGED,
            "",
            [*details, f"To measure it, tag {LEAST_TEST_WORDS} words of text and run bibletensor evaluate."],
        )
    bounds = scores.get("estimate_range")
    figure = format_range(bounds) if bounds else f"about {estimate:.0f}"
    return Verdict(_headline(estimate), f"{figure}% by estimate", details)


def _headline(accuracy: float) -> str:
    return next(headline for least, headline in HEADLINES.items() if round(accuracy) >= least)


def _describe_test(scores: Scores) -> list[str]:
    sentences = []
    if scores.get("accuracy") is not None:
        sentences.append(
            f"It tagged {scores['accuracy']:.0f}% of the {scores['tokens']:,} words of its test file right."
        )
        if scores["tokens"] < LEAST_TEST_WORDS:
            sentences.append("That is too few words to rely on.")
    if scores.get(LEFT_OUT):
        sentences.append(f"The test sentences that it was trained on ({scores[LEFT_OUT]:,}) were not scored.")
    return sentences


def _describe_estimate(scores: Scores) -> list[str]:
    if scores.get("estimate") is None:
        return []
    if bounds := scores.get("estimate_range"):
        expected = f"{bounds[0]:.0f} to {bounds[1]:.0f} of every 100 words right in modern text"
        caveat = "The truth can lie outside that range."
    else:
        expected = f"about {scores['estimate']:.0f} of every 100 words right in modern text, on 12 broad tags"
        caveat = "That can be far off, and this run has no range for it."
    sentences = [f"From the Bibles alone, expect {expected}.", caveat]
    if scores.get("labelled_tokens"):
        sentences.append("The estimate leaves out what your own tags add.")
    return sentences


def next_steps(run: Path, language: str, model: Path, has_bible: bool) -> list[Step]:
    """List the ways to improve and to use one of a run's taggers."""
    folder = _quoted(str(run))
    name = _quoted(language)
    model_file = _quoted(str(model))
    if not has_bible:
        return [Step("Tag other text with this model.", [f"bibletensor tag {model_file} story.txt --out story.conllu"])]
    return [
        Step(
            "Have a speaker tag the 100 words that the tagger doubts most. "
            "If you have modern text, add --text and its file, so that the words come from there.",
            [f"bibletensor review {folder} {name} --out sheet.xlsx"],
        ),
        Step(
            "Make a better tagger from those answers.",
            [f"bibletensor correct {model_file} sheet.xlsx --out corrected.safetensors"],
        ),
        Step(
            "Tag your own text, or take home a lexicon and an interlinear.",
            [
                "bibletensor tag corrected.safetensors story.txt --out story.conllu",
                f"bibletensor export {folder} lexicon {name} --model corrected.safetensors --out lexicon.xlsx",
                f"bibletensor export {folder} interlinear {name} --model corrected.safetensors --out verses.html",
            ],
        ),
    ]


def _quoted(argument: str) -> str:
    """Quote an argument so that a shell takes it as it is. Double quotes are used where safe, as Windows needs them."""
    if argument.startswith("-"):
        argument = f"./{argument}"
    if re.fullmatch(r"[\w./:-]+", argument):
        return argument
    if re.search(r'["$`!%\n]|\\\\|\\$', argument):
        return shlex.quote(argument)
    return f'"{argument}"'
