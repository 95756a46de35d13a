"""Results as tables on standard output."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from bibletensor.evaluation.scores import Scores
from bibletensor.pipeline.run_folder import Metrics


def format_cell(value: Any) -> str:
    return "-" if value is None else f"{value:.1f}" if isinstance(value, float) else str(value)


def print_table(header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False)
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*map(format_cell, row))
    Console(markup=False, emoji=False, highlight=False, width=200).print(table)


def run_table(metrics: Metrics) -> tuple[list[str], list[list[Any]]]:
    """A row for each language, then the mean. A column that no language has is left out."""
    rounds = metrics["rounds"]
    bounds = metrics["upper_bound"]["languages"] if "upper_bound" in metrics else metrics["supervised"]
    first, last = (list(rounds.values())[index]["languages"] for index in (0, -1))
    columns = {
        "verses": (metrics["data"], "verses"),
        "voted %": (first, "coverage"),
        "agreed %": (first, "agreement"),
        "unknown %": (first, "unknown_rate"),
        **{name: (record["languages"], "accuracy") for name, record in rounds.items()},
        "on 12 tags": (last, "accuracy_12_tags"),
        "estimate": (last, "estimate"),
        "supervised": (bounds, "accuracy"),
    }
    cells = {title: [own.get(name, {}).get(key) for name in sorted(first)] for title, (own, key) in columns.items()}
    cells = {title: values for title, values in cells.items() if any(value is not None for value in values)}
    means = [
        fmean(value for value in values if value is not None) if title in (*rounds, "on 12 tags") else ""
        for title, values in cells.items()
    ]
    rows = [list(row) for row in zip(sorted(first), *cells.values(), strict=True)]
    return ["language", *cells], rows + [["mean", *means]] * (any(means) and len(rows) > 1)


def print_run(metrics: Metrics) -> None:
    print_table(*run_table(metrics))
    for record in metrics["rounds"].values():
        if "note" in record:
            print(record["note"])
    print(f"Models and metrics are in {metrics['out']}")


def print_scores(scores: Scores) -> None:
    simple = [(key.replace("_", " "), value) for key, value in scores.items() if not isinstance(value, dict | list)]
    print_table(["measure", "value"], simple)
    if "tags" in scores:
        print()
        columns = ["precision", "recall", "f1", "tokens"]
        print_table(["tag", *columns], ([tag, *map(own.get, columns)] for tag, own in scores["tags"].items()))


def print_bhmm(metrics: Metrics) -> None:
    hidden = ("format", "fingerprint", "finished", "note", "out", "tags", "unknown_rate", "one_to_one", "many_to_one")
    print_scores({key: value for key, value in metrics.items() if key not in hidden})
    if metrics.get("confusions"):
        print()
        print_table(["gold", "predicted", "tokens"], (confusion.values() for confusion in metrics["confusions"][:5]))
    if "note" in metrics:
        print(metrics["note"])
    print(f"The tagged text, the model and the metrics are in {metrics['out']}")
