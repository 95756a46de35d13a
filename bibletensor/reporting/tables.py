"""Results as tables, for standard output and for the report."""

from collections.abc import Iterable, Mapping, Sequence
from shlex import quote
from statistics import fmean
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

from bibletensor.evaluation.scores import Scores
from bibletensor.pipeline.run_folder import Metrics

ROUND_NUMBERS = {"k-SRC": 1, "n-1-SRC": 2}  # A run stores its rounds under the names that the paper gives them.
LEFT_OUT = "left_out_sentences"  # This score counts the test sentences that were also trained on.
SHOWN_CONFUSIONS = 5
MOST_PRINTED_ROWS = 32
SAMPLE_ROWS = 5  # Of a longer table of languages, only the first few rows and the means are printed.
WIDEST_TABLE = 200  # A table is as wide as it needs up to this, whatever the terminal's width.

_ROUND_MEANINGS = {
    "k-SRC": "The accuracy on the test file after the first round, in which the sources vote.",
    "n-1-SRC": "The accuracy on the test file after the second round, in which the other languages vote too.",
}
_HIDDEN_OF_BHMM = (
    "format",
    "fingerprint",
    "finished",
    "note",
    "out",
    "tags",
    "unknown_rate",
    "one_to_one",
    "many_to_one",
)


class _Column(NamedTuple):
    title: str
    scores: Mapping[str, Scores]  # These are by language.
    key: str
    meaning: str
    has_mean: bool = False


class RunTable(NamedTuple):
    """A run's scores, with the meaning of each column."""

    header: list[str]
    rows: list[list[Any]]
    legend: dict[str, str]


def format_range(bounds: Sequence[float]) -> str:
    """Write a range of percentages in whole numbers."""
    return "-".join(f"{bound:.0f}" for bound in bounds)


def format_cell(value: Any) -> str:
    """Write a fraction with one decimal, a list as a range, and a missing value as a dash."""
    if value is None:
        return "-"
    if isinstance(value, list):
        return format_range(value)
    return f"{value:.1f}" if isinstance(value, float) else str(value)


def print_table(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Print a table whose first column is names, and whose others are figures."""
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*map(format_cell, row))
    Console(markup=False, emoji=False, highlight=False, width=WIDEST_TABLE).print(table)


def _columns(metrics: Metrics) -> list[_Column]:
    """List every column that a run's table can have."""
    rounds = {name: record["languages"] for name, record in metrics["rounds"].items()}
    first = next(iter(rounds.values()))
    last = next(reversed(rounds.values()))
    supervised = metrics["upper_bound"]["languages"] if "upper_bound" in metrics else metrics["supervised"]
    accuracies = [
        _Column(f"round {ROUND_NUMBERS[name]} ({name})", scores, "accuracy", _ROUND_MEANINGS[name], has_mean=True)
        for name, scores in rounds.items()
    ]
    if len(accuracies) == 1:
        meaning = "The percentage of the test file's words that got the right tag."
        accuracies = [accuracies[0]._replace(title="accuracy", meaning=meaning)]
    return [
        _Column("verses", metrics["data"], "verses", "The verses that were used."),
        _Column("voted %", first, "coverage", "The Bible's words that got a vote from another language."),
        _Column("agreed %", first, "agreement", "The winning tag's share of such a word's votes."),
        _Column("unknown %", first, "unknown_rate", "The test file's words that are not in the Bible."),
        _Column("encoder", last, "encoder", "Whether the pretrained encoder knows the language, and so is used."),
        *accuracies,
        _Column("on 12 tags", last, "accuracy_12_tags", "The accuracy on 12 broader tags.", has_mean=True),
        _Column("left out", last, LEFT_OUT, "Test sentences that were also trained on, and so are not scored."),
        _Column("estimate", last, "estimate", "The accuracy to expect on modern text, judged without a test file."),
        _Column("range", last, "estimate_range", "Where the true accuracy most likely lies."),
        _Column("supervised", supervised, "accuracy", "The accuracy of a tagger trained on the language's treebank."),
    ]


def run_table(metrics: Metrics) -> RunTable:
    """Make a row for each language, and then one of means. A column that no language has is left out."""
    languages = sorted(next(iter(metrics["rounds"].values()))["languages"])
    legend = {}
    rows: list[list[Any]] = [[name] for name in languages]
    means: list[Any] = []
    for column in _columns(metrics):
        values = [column.scores.get(name, {}).get(column.key) for name in languages]
        known = [value for value in values if value is not None]
        if known and (column.key != LEFT_OUT or any(known)):
            legend[column.title] = column.meaning
            means.append(fmean(known) if column.has_mean else "")
            for row, value in zip(rows, values, strict=True):
                row.append(value)
    if any(means) and len(rows) > 1:
        rows.append(["mean", *means])
    return RunTable(["language", *legend], rows, legend)


def print_run(metrics: Metrics) -> None:
    """Print the outcome of `train`."""
    table = run_table(metrics)
    if len(table.rows) <= MOST_PRINTED_ROWS:
        print_table(table.header, table.rows)
    else:
        languages = metrics["rounds"]["k-SRC"]["languages"]
        print_table(table.header, [*table.rows[:SAMPLE_ROWS], ["..."], *table.rows[len(languages) :]])
        print(f"All {len(languages):,} languages are in the report: bibletensor report {quote(metrics['out'])}")
    for record in metrics["rounds"].values():
        if "note" in record:
            print(record["note"])
    print(f"Models and metrics are in {metrics['out']}")


def print_scores(scores: Scores) -> None:
    """Print a tagger's single figures, and then its scores by tag."""
    single = [(key.replace("_", " "), value) for key, value in scores.items() if not isinstance(value, dict | list)]
    print_table(["measure", "value"], single)
    if "tags" in scores:
        print()
        columns = ["precision", "recall", "f1", "tokens"]
        print_table(["tag", *columns], ([tag, *map(found.get, columns)] for tag, found in scores["tags"].items()))


def print_bhmm(metrics: Metrics) -> None:
    """Print the outcome of `bhmm`."""
    print_scores({key: value for key, value in metrics.items() if key not in _HIDDEN_OF_BHMM})
    if confusions := metrics.get("confusions"):
        print()
        columns = ["gold", "predicted", "tokens"]
        print_table(columns, (map(confusion.get, columns) for confusion in confusions[:SHOWN_CONFUSIONS]))
    if "note" in metrics:
        print(metrics["note"])
    print(f"The tagged text, the model and the metrics are in {metrics['out']}")
