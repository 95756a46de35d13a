"""What the command `align` is asked to do."""

from dataclasses import dataclass
from pathlib import Path

from bibletensor.errors import UserError, require_range
from bibletensor.formats.outputs import require_ending, require_free
from bibletensor.runtime.files import STANDARD_INPUT
from bibletensor.runtime.sizes import CPU_CELL_BYTES, GIGABYTE

DEFAULT_GIGABYTES = 4.0  # It does not follow the machine, since a text that needs more is trained in other parts.
PART_SHARE = 0.6  # The part at work has this share of the budget, and the model's list of word pairs has the rest.
PAIR_BYTES = 160  # A pair of words takes this much at the peak.


@dataclass(frozen=True)
class AlignOptions:
    """The command's arguments, under their own names. They are checked before any work is done."""

    bitext: Path
    targets: Path | None
    encoding: str | None
    skip_bad: bool
    model: str | None
    links: str | None
    iterations: int | None
    keep_case: bool
    memory: float
    device: str
    load: Path | None
    start_from: Path | None
    save: Path | None
    out: Path | None
    overwrite: bool
    forward: Path | None
    reverse: Path | None
    link_scores: bool
    scores: Path | None
    table: Path | None
    gold: Path | None
    quiet: bool

    def __post_init__(self) -> None:
        if (self.load or self.start_from) and (self.model or self.iterations is not None or self.keep_case):
            raise UserError(
                "A model that is loaded keeps its settings. Leave out --model, --iterations and --keep-case."
            )
        if self.load and self.save:
            raise UserError("--load trains nothing, so there is nothing to save. To go on training, use --start-from.")
        if self.bitext == self.targets == STANDARD_INPUT:
            raise UserError("Only one of the two sides can come from standard input. Give a file for the other.")
        require_range("--memory", self.memory, 1e-6, 100)
        require_ending(self.save, (".safetensors",), may_gzip=False)
        require_free(self.save, self.overwrite)
        for path in (self.out, self.table, *self.line_files.values()):
            require_ending(path, (".txt", ".tsv"))
            require_free(path, self.overwrite)

    @property
    def inputs(self) -> list[Path]:
        """The one or two files of the bitext."""
        return [self.bitext, self.targets] if self.targets else [self.bitext]

    @property
    def reads_a_pipe(self) -> bool:
        """Whether the lines may come a few at a time."""
        return self.targets is None and not self.bitext.is_file()

    @property
    def line_files(self) -> dict[str, Path]:
        """The further files that were asked for which, like the links, have a line for each line read."""
        paths = {"forward": self.forward, "reverse": self.reverse, "scores": self.scores}
        return {name: path for name, path in paths.items() if path}

    @property
    def most_cells(self) -> float:
        """The size of a part of the text. It is the same on every device, since the links depend on it."""
        return PART_SHARE * self.memory * GIGABYTE / CPU_CELL_BYTES

    @property
    def most_pairs(self) -> int:
        """The number of pairs of words that a model which learns from several parts may list."""
        return int((1 - PART_SHARE) * self.memory * GIGABYTE / PAIR_BYTES)
