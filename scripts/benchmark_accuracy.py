"""The accuracy tables of docs/results.md, as Markdown."""

from argparse import Namespace
from dataclasses import replace

from benchmarking import (
    FAR,
    PAPER,
    SCORE_TITLES,
    both_scores,
    column_means,
    load,
    parse_options,
    print_table,
    run,
    treebank,
    treebank_path,
)

import bibletensor
from bibletensor.evaluation.scores import score_model


def far(options: Namespace) -> None:
    """Print the far benchmark."""
    scores = run(options, "far", FAR)
    rows = {name: [*both_scores(scores[name]), scores[name]["unknown_rate"]] for name in FAR}
    print_table(["language", *SCORE_TITLES, "unknown words"], rows)


def paper(options: Namespace) -> None:
    """Print the paper's languages."""
    scores = run(options, "paper", PAPER)
    print_table(["language", *SCORE_TITLES], {name: both_scores(scores[name]) for name in PAPER})


def from_raw_text(options: Namespace) -> None:
    """Score the far languages whose treebanks have the sentences' text, from that text."""
    run(options, "far", FAR)
    rows = {}
    for name in FAR:
        try:
            scores = bibletensor.evaluate(load(options, "far", name), treebank_path(options, name, "dev"), raw=True)
        except bibletensor.UserError:
            continue  # This treebank has only tokens.
        rows[name] = [scores["accuracy"], scores["upos_f1"], scores["words_f1"], scores["sentences_f1"]]
    print_table(["language", "gold tokens", "UPOS F1", "word F1", "sentence F1"], rows)


def all_sources(options: Namespace) -> None:
    """Compare the 17 sources with every language that has a training file, on the far languages that have none."""
    targets = [name for name in FAR if not treebank_path(options, name, "train").exists()]
    runs = [run(options, "far", FAR), run(options, "all_sources", targets, sources=None)]
    rows = {name: [value for scores in runs for value in both_scores(scores[name])] for name in targets}
    print_table(["language", "17 sources, 12 tags", "17 tags", "all sources, 12 tags", "17 tags"], rows)


def mark(options: Namespace) -> None:
    """Print the far benchmark's mean when there is only Mark."""
    scores = run(options, "mark", FAR, books="MRK")
    print_table(
        ["books", *SCORE_TITLES], {"Mark": column_means({name: both_scores(scores[name]) for name in FAR})}, False
    )


def cases(options: Namespace) -> None:
    """Change the case of the far benchmark's text."""
    run(options, "far", FAR)
    rows = {}
    for title, change in {"as written": str, "in small letters": str.lower, "in capitals": str.upper}.items():
        scores = {}
        for name in FAR:
            gold = treebank(options, name, "dev")
            changed = replace(gold, text=gold.text.map_words(change))
            scores[name] = both_scores(score_model(load(options, "far", name), changed))
        rows[title] = column_means(scores)
    print_table(["text", *SCORE_TITLES], rows, with_mean=False)


if __name__ == "__main__":
    sections = {job.__name__: job for job in (far, paper, from_raw_text, cases, all_sources, mark)}
    chosen = parse_options(__doc__, list(sections))
    for section in chosen.only:
        sections[section](chosen)
