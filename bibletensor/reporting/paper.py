"""Table 1 and Figure 2 of Agić et al. (2015), as files."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from bibletensor.commands.reproduce import COLUMNS, MOST_UNKNOWN, Reproduction
from bibletensor.evaluation.dictionaries import RELATIONS
from bibletensor.evaluation.scores import Scores
from bibletensor.reporting.plots import picture
from bibletensor.reporting.tables import format_cell, print_table
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.summaries import write_summary

WIDTH_INCHES = 7.0
MARGIN_INCHES = 1.6
BAR_INCHES = 0.4


def _relations_figure(scores: Mapping[str, Scores]) -> Figure:
    """Draw a stacked bar for each language, of how the model's tags for a word stand to the dictionary's."""
    figure = Figure(figsize=(WIDTH_INCHES, MARGIN_INCHES + BAR_INCHES * len(scores)), layout="constrained")
    axes = figure.subplots()
    starts = [0.0] * len(scores)
    for relation in RELATIONS:
        shares = [language_scores[relation] or 0 for language_scores in scores.values()]
        axes.barh(list(scores), shares, left=starts, label=relation)
        starts = [start + share for start, share in zip(starts, shares, strict=True)]
    axes.set(xlabel="word types in both dictionaries (%)", ylabel="language", xlim=(0, 100))
    axes.invert_yaxis()
    figure.legend(ncols=len(RELATIONS), loc="outside upper center", frameon=False)
    return figure


def draw_relations(scores: Mapping[str, Scores], path: Path) -> None:
    """Write Figure 2 for these languages to a .png, .svg or .pdf file."""
    write_atomically(path, picture(_relations_figure(scores), path))


def _publish(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table, and write it as Markdown."""
    cells = [list(map(format_cell, row)) for row in rows]
    print_table(header, cells)
    rule = ["---"] * len(header)
    write_summary(path, "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *cells)))


def report_reproduction(result: Reproduction) -> None:
    """Print the outcome of `reproduce`, and write its tables and figure beside its runs."""
    _publish(result.folder / "table1.md", ["language", *COLUMNS], ([name, *row] for name, row in result.table.items()))
    print(f"The average is over languages with at most {MOST_UNKNOWN}% unknown words.\n")
    if result.figure:
        keys = ["types", *RELATIONS, "accuracy"]
        rows = ([name, *map(scores.get, keys)] for name, scores in result.figure.items())
        _publish(result.folder / "figure2.md", ["language", *keys], rows)
        path = result.folder / "figure2.png"
        write_summary(path, picture(_relations_figure(result.figure), path))
    print(f"The tables and the runs are in {result.folder}")
