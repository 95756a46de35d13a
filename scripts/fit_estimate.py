"""Fit the default tagger's estimate to runs that have dev files, and judge each language by a fit without it.

    python scripts/fit_estimate.py RUN ...

It rewrites bibletensor/taggers/stacked/weights/estimate.json. Taggers with an encoder have a fit of their own, and
either fit is kept as it is if no run has such taggers.
"""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bibletensor.pipeline.run_folder import read_metrics
from bibletensor.taggers.stacked.estimate import ENCODER_SIGNAL, FIT, SIGNALS

SCORES = {"ud": "accuracy", "universal": "accuracy_12_tags"}
HUBER_POINTS = 3  # A larger error counts by its size, and not by its square.
REWEIGHTINGS = 8
RIDGE = 1  # This is the penalty on the weights of the standardised signals.
COVERAGE = 0.9  # The range is wide enough for this share of the held-out errors.


class Row(NamedTuple):
    """One tagger of one run."""

    run: str
    language: str
    scores: dict[str, Any]


class Taggers(NamedTuple):
    """Trained taggers, a row for each."""

    languages: np.ndarray
    signals: np.ndarray
    accuracies: np.ndarray

    def select(self, chosen: np.ndarray) -> "Taggers":
        """Return some of the rows."""
        return Taggers(*(values[chosen] for values in self))


class Regression(NamedTuple):
    """A line through the signals."""

    intercept: float
    weights: np.ndarray

    def predict(self, signals: np.ndarray) -> np.ndarray:
        """Return the accuracies to expect."""
        return self.intercept + signals @ self.weights


def fit(taggers: Taggers) -> Regression:
    """Fit a ridge regression with Huber's loss, in which each language counts once, however many taggers it has."""
    importance = 1 / (taggers.languages[:, None] == taggers.languages).sum(1)
    spread = taggers.signals.std(0) + 1e-9
    regression = _least_squares(taggers, importance, spread)
    for _ in range(REWEIGHTINGS):
        errors = abs(regression.predict(taggers.signals) - taggers.accuracies)
        regression = _least_squares(taggers, importance * HUBER_POINTS / errors.clip(min=HUBER_POINTS), spread)
    return regression


def _least_squares(taggers: Taggers, importance: np.ndarray, spread: np.ndarray) -> Regression:
    centre = np.average(taggers.signals, axis=0, weights=importance)
    standard = (taggers.signals - centre) / spread
    mean = np.average(taggers.accuracies, weights=importance)
    weighted = standard.T * importance
    weights = np.linalg.solve(weighted @ standard + RIDGE * np.eye(len(centre)), weighted @ (taggers.accuracies - mean))
    return Regression(float(mean - centre @ (weights / spread)), weights / spread)


def held_out_errors(taggers: Taggers) -> np.ndarray:
    """Return each tagger's absolute error under a fit without its language."""
    errors = np.zeros(len(taggers.accuracies))
    for language in set(taggers.languages):
        is_held_out = taggers.languages == language
        predicted = fit(taggers.select(~is_held_out)).predict(taggers.signals[is_held_out])
        errors[is_held_out] = abs(predicted - taggers.accuracies[is_held_out])
    return errors


def margin(taggers: Taggers) -> float:
    """Return half of the range's width."""
    return float(np.quantile(held_out_errors(taggers), COVERAGE))


def fit_tagsets(rows: list[Row]) -> dict[str, dict[str, Any]]:
    """Print the errors for each run, and return a fit for each tagset."""
    run_names = np.array([row.run for row in rows])
    languages = np.array([row.language for row in rows])
    signal_names = [name for name in (*SIGNALS, ENCODER_SIGNAL) if name in rows[0].scores["signals"]]
    signals = np.array([[row.scores["signals"][name] for name in signal_names] for row in rows])

    fits = {}
    for tagset, key in SCORES.items():
        taggers = Taggers(languages, signals, np.array([row.scores[key] for row in rows]))
        errors = held_out_errors(taggers)
        margins = {language: margin(taggers.select(languages != language)) for language in set(languages)}
        is_held = errors <= np.array([margins[language] for language in languages])
        for run in dict.fromkeys(run_names):
            chosen = run_names == run
            print(
                f"{tagset}, {run}: mean error {errors[chosen].mean():.1f}, worst {errors[chosen].max():.1f}, "
                f"in range {is_held[chosen].sum()} of {chosen.sum()}"
            )
        by_language = [errors[languages == language].mean() for language in margins]
        print(f"{tagset}, all {len(margins)} languages: mean error {np.mean(by_language):.2f}")
        regression = fit(taggers)
        fits[tagset] = {
            "intercept": round(regression.intercept, 2),
            "weights": dict(zip(signal_names, regression.weights.round(2).tolist(), strict=True)),
            "margin": round(margin(taggers), 1),
        }
    return fits


def main() -> None:
    """Write one fit for the taggers that use no encoder, and one for those that do."""
    rows = [
        Row(Path(run).name, language, scores)
        for run in sys.argv[1:]
        for language, scores in read_metrics(Path(run))["rounds"]["k-SRC"]["languages"].items()
        if "accuracy" in scores
    ]
    rows_by_fit = {
        "without_encoder": [row for row in rows if "encoder" not in row.scores],
        "with_encoder": [row for row in rows if ENCODER_SIGNAL in row.scores["signals"]],
    }
    fits = json.loads(FIT.read_bytes()) | {name: fit_tagsets(chosen) for name, chosen in rows_by_fit.items() if chosen}
    FIT.write_text(json.dumps(fits, indent=1) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
