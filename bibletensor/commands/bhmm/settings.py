"""The settings of `bhmm`. The defaults are `recipe=best`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import yaml

from bibletensor.errors import UserError, require_range
from bibletensor.pipeline.settings import CONF, RunSettings
from bibletensor.runtime.files import find_encoding
from bibletensor.taggers.bayesian.settings import BayesianSettings

# These are the poster's three lexicons, by its numbers.
GOLD_LEXICON = 1  # It has the gold tags of the frequent words of the text that is scored.
FREQUENT_LEXICON = 2  # It has the tags of the frequent words of the whole labelled file.
LABELLED_LEXICON = 3  # It has the pairs of a word and a tag in the labelled sentences that are used.


@dataclass(frozen=True)
class BhmmSettings(BayesianSettings, RunSettings):
    """The files of a `bhmm` run, beside the settings of `BayesianSettings`.

    Attributes:
        text: The text to tag. If it has tags, they are used for scoring.
        labelled: Tagged sentences to learn from.
        unlabelled: More text to induce suffixes from.
        labelled_tokens: Only the first labelled sentences are used, as many as it takes to reach this many tokens.
        xpos: Tags are read from CoNLL-U's fifth column, even where the fourth is filled.
        lexicon: One of the poster's lexicons 1, 2 and 3, or a file that lists words with their tags.
        threshold: The poster's d. Lexicons 1 and 2 list the words that are seen at least this often.
        encoding: The encoding of the files that declare none. The default is UTF-8.
    """

    text: str | None = None
    labelled: str | None = None
    unlabelled: str | None = None
    labelled_tokens: int | None = None
    xpos: bool = False
    lexicon: Any = LABELLED_LEXICON
    threshold: int = 1
    encoding: str | None = None

    def __post_init__(self) -> None:
        BayesianSettings.__post_init__(self)
        RunSettings.__post_init__(self)
        require_range("threshold", self.threshold, 1, 10**9)
        if self.labelled_tokens is not None:
            require_range("labelled_tokens", self.labelled_tokens, 1, 10**12)
        if self.encoding is not None:
            find_encoding(self.encoding)
        if self.text is None:
            raise UserError("text is missing. Add text=FILE, the text to tag.")
        if self.labelled is None and self.lexicon in (FREQUENT_LEXICON, LABELLED_LEXICON):
            raise UserError("labelled is missing. Add labelled=FILE with tagged sentences, or lexicon=FILE.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Return `recipe=paper`, which is the poster's baseline, with any changes."""
        recipe = yaml.safe_load((CONF / "bhmm" / "recipe" / "paper.yaml").read_bytes())
        return cls(**recipe | changes)

    def files(self) -> dict[str, Path]:
        """Return the files that the run reads, by the settings that name them."""
        names = {"text": self.text, "labelled": self.labelled, "unlabelled": self.unlabelled}
        if self.lexicon not in (GOLD_LEXICON, FREQUENT_LEXICON, LABELLED_LEXICON):
            names["lexicon"] = str(self.lexicon)
        return {key: Path(name).expanduser() for key, name in names.items() if name is not None}

    def idle_settings(self) -> dict[str, str]:
        """Name the settings that have no effect under the others, each with what it would need to have one."""
        needs = super().idle_settings()
        if not self.suffixes:
            needs["unlabelled"] = "suffixes=true"
        if self.lexicon not in (GOLD_LEXICON, FREQUENT_LEXICON):
            needs["threshold"] = "lexicon=1 or lexicon=2"
        reads_sentences = self.labelled_counts or self.soft_lexicon or self.discriminative
        if self.labelled is None:
            needs["labelled_tokens"] = "labelled=FILE"
            needs["discriminative"] = "labelled=FILE"
        elif not reads_sentences and self.lexicon != LABELLED_LEXICON:
            needs["labelled_tokens"] = "lexicon=3 or labelled_counts=true"
        return needs
