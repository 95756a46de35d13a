"""The settings of `train`. The defaults are `recipe=best`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from bibletensor.alignment.settings import AlignerSettings, HmmSettings, Ibm2Settings
from bibletensor.corpus.references import select_books
from bibletensor.corpus.tagsets import TAGSETS
from bibletensor.errors import UserError, require_choice, require_range
from bibletensor.projection.voting import ProjectionSettings
from bibletensor.taggers.classic.tnt import TntSettings
from bibletensor.taggers.protocol import TaggerSettings
from bibletensor.taggers.stacked.tagger import StackedSettings


@dataclass(frozen=True)
class DataSettings:
    """With neither folder, a run uses the built-in sample."""

    bibles: Any = None  # a folder, a file, or a list of these
    treebanks: str | None = None
    raw: str | None = None  # more text for the targets: a folder of files named by language, or one file
    labelled: str | None = None  # tagged sentences of the targets, given likewise

    def __post_init__(self) -> None:
        if self.bibles is None and self.treebanks is not None:
            raise UserError("data.treebanks is set but data.bibles is not. Add data.bibles=DIR.")
        if self.bibles is not None and not self.bible_places():
            raise UserError("data.bibles: the list is empty. Give a folder or a file.")

    def bible_places(self) -> list[Path]:
        places = self.bibles if isinstance(self.bibles, list | tuple) else [self.bibles]
        return [Path(str(place)).expanduser() for place in places if place is not None]


@dataclass(frozen=True)
class RunSettings:
    """Where and how a run goes. Only the seed bears on its results."""

    out: str | None = None  # default: a new dated folder under runs/
    overwrite: bool = False
    device: str = "auto"
    seed: int = 1

    def __post_init__(self) -> None:
        require_range("seed", self.seed, 0, 2**63 - 1)


@dataclass(frozen=True)
class TrainSettings(RunSettings):
    data: DataSettings = field(default_factory=DataSettings)
    languages: list[str] | None = None  # default: every Bible
    sources: list[str] | None = None  # default: every language with a Bible and a training treebank
    books: Any = "all"  # a group's name, a book's code, or a list of these
    renumber: bool = True  # bring all Bibles to one verse numbering, inferred from their texts
    tagset: str = "ud"
    rounds: int = 1
    upper_bound: bool = False  # also train `tagger` on each target's own treebank, as a model apart
    aligner: AlignerSettings = field(default_factory=HmmSettings)
    source_tagger: TntSettings = field(default_factory=TntSettings)
    projection: ProjectionSettings = field(default_factory=ProjectionSettings)
    tagger: TaggerSettings = field(default_factory=StackedSettings)
    cache: str | None = None  # default: the user's cache folder
    partners: int | None = None  # how many other targets join the sources in a second round; default: all
    memory: float | None = None  # gigabytes on the device, for each process; default: from what is free

    def __post_init__(self) -> None:
        super().__post_init__()
        select_books(self.books)
        require_choice("tagset", self.tagset, TAGSETS)
        require_choice("rounds", self.rounds, (1, 2))
        if self.memory is not None:
            require_range("memory", self.memory, 0.001, 10**5)
        if self.partners is not None:
            require_range("partners", self.partners, 1, 10**6)
        if isinstance(self.tagger, StackedSettings) and self.projection.kept_verses < 1:
            raise UserError("projection.kept_verses: tagger=stacked pools all verses. Choose another, such as tnt.")

    @property
    def last_round(self) -> int:
        """Nameless classes cannot vote, so they have no second round."""
        return 1 if self.tagger.induces_classes else self.rounds

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """`recipe=paper`: Agić, Hovy and Søgaard (2015) as written."""
        recipe: dict[str, Any] = {
            "tagset": "universal",
            "rounds": 2,
            "aligner": Ibm2Settings(learn_tension=False),
            "renumber": False,
            "source_tagger": TntSettings(backoff=False),
            "projection": ProjectionSettings(links="forward", vote="majority", dictionary_threshold=0, shapes=False),
            "tagger": TntSettings(backoff=False),
        }
        return cls(**recipe | changes)
