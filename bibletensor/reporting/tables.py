"""Results as tables on standard output."""

from collections.abc import Iterable, Sequence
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


def print_run(metrics: Metrics) -> None:
    rounds = metrics["rounds"]
    first = next(iter(rounds.values()))["languages"]
    bounds = metrics["upper_bound"]["languages"] if "upper_bound" in metrics else metrics["supervised"]
    rows = [
        [
            name,
            metrics["data"][name]["verses"],
            scores["coverage"],
            scores["agreement"],
            scores.get("unknown_rate"),
            *(record["languages"].get(name, {}).get("accuracy") for record in rounds.values()),
            bounds.get(name, {}).get("accuracy"),
        ]
        for name, scores in sorted(first.items())
    ]
    mean = ["mean", *[""] * 4, *(record["mean_accuracy"] for record in rounds.values()), ""]
    print_table(["language", "verses", "voted %", "agreed %", "unknown %", *rounds, "supervised"], [*rows, mean])
    for record in rounds.values():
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
