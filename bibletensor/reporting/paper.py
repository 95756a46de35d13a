"""Table 1 and Figure 2 as files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bibletensor.commands.reproduce import COLUMNS, MOST_UNKNOWN, Reproduction
from bibletensor.errors import UserError
from bibletensor.evaluation.dictionaries import RELATIONS
from bibletensor.evaluation.scores import Scores
from bibletensor.reporting.tables import format_cell, print_table
from bibletensor.runtime.files import write_atomically


def draw_relations(scores: Mapping[str, Scores], path: Path) -> None:
    """A stacked bar for each language: how the model's tags for a word stand to the dictionary's."""
    figure = Figure(figsize=(7, 1.6 + 0.4 * len(scores)), layout="constrained")
    axes, starts = figure.subplots(), [0.0] * len(scores)
    for name in RELATIONS:
        shares = [own[name] or 0 for own in scores.values()]
        axes.barh(list(scores), shares, left=starts, label=name)
        starts = [start + share for start, share in zip(starts, shares, strict=True)]
    axes.set(xlabel="word types in both dictionaries (%)", xlim=(0, 100))
    axes.invert_yaxis()
    figure.legend(ncols=len(RELATIONS), loc="outside upper center", frameon=False)
    try:
        figure.savefig(path, dpi=130)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot draw {path}: {error}. Give a .png, .svg or .pdf file in a folder that exists."
        ) from None


def _publish(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    cells = [list(map(format_cell, row)) for row in rows]
    print_table(header, cells)
    write_atomically(path, "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *cells)))


def report_reproduction(result: Reproduction) -> None:
    _publish(result.folder / "table1.md", ["language", *COLUMNS], ([name, *row] for name, row in result.table.items()))
    print(f"The average is over languages with at most {MOST_UNKNOWN}% unknown words.\n")
    if result.figure:
        keys = ["types", *RELATIONS, "accuracy"]
        rows = ([name, *map(scores.get, keys)] for name, scores in result.figure.items())
        _publish(result.folder / "figure2.md", ["language", *keys], rows)
        draw_relations(result.figure, result.folder / "figure2.png")
    print(f"The tables and the runs are in {result.folder}")
