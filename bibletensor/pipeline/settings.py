"""The settings of `train`. The defaults are `recipe=best`."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

import yaml

from bibletensor.alignment.settings import ALIGNERS, AlignerSettings, HmmSettings
from bibletensor.corpus.references import select_books
from bibletensor.corpus.tagsets import TAGSETS
from bibletensor.errors import UserError, require_choice, require_range
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.runtime.files import find_encoding
from bibletensor.taggers.classic.tnt import TntSettings
from bibletensor.taggers.protocol import Learner, Need
from bibletensor.taggers.registry import DEFAULT_LEARNER, SETTINGS, tagger_name
from bibletensor.taggers.unused import describe_idle, idle_notes

_PACKAGE = Path(__file__).parent.parent
# The folder of Hydra's configs is inside the package in a wheel, and beside it in a checkout.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"

PLACE_SETTINGS = ("out", "overwrite", "device", "cache", "memory")  # These do not bear on a run's results.
LEAST_GIGABYTES = 0.001  # This is the lowest value that `memory` takes.


@dataclass(frozen=True)
class DataSettings:
    """A run's files. With none, it uses the built-in sample. With no treebanks, it uses the fetched sources."""

    bibles: Any = None  # This is a folder, a file, or a list of these.
    treebanks: str | None = None
    raw: str | None = None  # More text for the targets is a folder of files named by language, or one file.
    labelled: str | None = None  # Tagged sentences of the targets are given likewise.
    encoding: str | None = None  # It is for the Bibles and texts that declare none. The default is UTF-8.

    def __post_init__(self) -> None:
        if self.bibles is None and self.treebanks is not None:
            raise UserError("data.treebanks is set but data.bibles is not. Add data.bibles=DIR.")
        if self.bibles is not None and not self.bible_places():
            raise UserError("data.bibles: the list is empty. Give a folder or a file.")
        if self.encoding is not None:
            find_encoding(self.encoding)

    def bible_places(self) -> list[Path]:
        """Return the files and folders of `bibles`."""
        places = self.bibles if isinstance(self.bibles, list | tuple) else [self.bibles]
        return [Path(str(place)).expanduser() for place in places if place is not None]


@dataclass(frozen=True)
class RunSettings:
    """Where and how a run goes. Only the seed bears on its results."""

    out: str | None = None  # The default is a new dated folder under runs/.
    overwrite: bool = False
    device: str = "auto"
    seed: int = 1

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, 2**63 - 1)


@dataclass(frozen=True)
class TrainSettings(RunSettings):
    """Every setting of `train`. Each field is a Hydra key, and docs/configuration.md describes them all."""

    data: DataSettings = field(default_factory=DataSettings)
    languages: list[str] | None = None  # The default is every Bible.
    sources: list[str] | None = None  # The default is every language with a Bible and a training treebank.
    books: Any = "all"  # This is a group's name, a book's code, or a list of these.
    renumber: bool = True  # All Bibles are brought to one verse numbering, inferred from their texts.
    tagset: str = "ud"
    rounds: int = 1
    upper_bound: bool = False  # `tagger` is also trained on each target's own treebank, as a model apart.
    aligner: AlignerSettings = field(default_factory=HmmSettings)
    source_tagger: TntSettings = field(default_factory=TntSettings)
    projection: ProjectionSettings = field(default_factory=ProjectionSettings)
    tagger: Learner = field(default_factory=DEFAULT_LEARNER)
    encoder: str | None = None  # This pretrained encoder joins the tagger. It is a hub name or a folder.
    cache: str | None = None  # The default is the user's cache folder.
    partners: int | None = None  # This many other targets join the sources in a second round. The default is all.
    memory: float | None = None  # The gigabytes of the run with its workers. The default follows from what is free.

    def __post_init__(self) -> None:
        super().__post_init__()
        select_books(self.books)
        require_choice("tagset", self.tagset, TAGSETS)
        require_choice("rounds", self.rounds, (1, 2))
        if self.memory is not None:
            require_range("memory", self.memory, LEAST_GIGABYTES, 10**5)
        if self.partners is not None:
            require_range("partners", self.partners, 1, 10**6)

    def idle_notes(self) -> list[str]:
        """Describe each setting that was given, but that the chosen tagger will not use."""

        def taggers_with(need: Need) -> str:
            return " or ".join(f"tagger={name}" for name, learner in SETTINGS.items() if need in learner.needs)

        notes = idle_notes(self.tagger, "tagger.")
        if self.data.raw is not None and Need.RAW_TEXT not in self.tagger.needs:
            notes.append(describe_idle("data.raw", taggers_with(Need.RAW_TEXT)))
        if self.encoder is not None and Need.ENCODER not in self.tagger.needs:
            notes.append(describe_idle("encoder", taggers_with(Need.ENCODER)))
        if self.projection.kept_verses < 1 and Need.LABELS not in self.tagger.needs:
            notes.append(describe_idle("projection.kept_verses", taggers_with(Need.LABELS)))
        if self.tagger.induces_classes:
            nameless = f"tagger={tagger_name(self.tagger)} does not learn from tags"
            if self.data.labelled is not None:
                notes.append(f"{nameless}, so it ignores those of data.labelled.")
            if self.upper_bound:
                notes.append(f"{nameless}, so its upper bound has only the words of each treebank.")
        return notes

    @property
    def last_round(self) -> int:
        """The number of rounds that the run has. Nameless classes cannot vote, so they have no second round."""
        return 1 if self.tagger.induces_classes else self.rounds

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Return `recipe=paper`, which is Agić, Hovy and Søgaard (2015) as written, with any changes."""
        recipe = yaml.safe_load((CONF / "train" / "recipe" / "paper.yaml").read_bytes())
        choices = {key: name for default in recipe.pop("defaults") for key, name in default.items()}
        groups = {
            "aligner": ALIGNERS[choices["override /aligner"]],
            "tagger": SETTINGS[choices["override /tagger"]],
            "source_tagger": TntSettings,
            "projection": ProjectionSettings,
        }
        recipe |= {key: kind(**recipe[key]) for key, kind in groups.items()}
        return cls(**recipe | changes)


def plain_settings(settings: RunSettings) -> dict[str, Any]:
    """Return settings as JSON values. Python callers may have given paths and tuples."""
    return json.loads(json.dumps(asdict(settings), default=str))
