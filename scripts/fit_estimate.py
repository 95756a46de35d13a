"""Fit the weights of bibletensor/evaluation/estimate.py to runs with dev files, and judge them leave-one-language-out.

Usage: python scripts/fit_estimate.py RUN ...
"""

import sys
from pathlib import Path

import numpy as np

from bibletensor.pipeline.run_folder import read_metrics


def fit(signals: np.ndarray, accuracies: np.ndarray, languages: np.ndarray) -> np.ndarray:
    """Huber regression, by reweighting. Each language counts once, however many taggers it has."""
    weights = shares = 1 / (languages[:, None] == languages).sum(1)
    for _ in range(12):
        fitted = np.linalg.lstsq(signals * weights[:, None] ** 0.5, accuracies * weights**0.5)[0]
        weights = shares / np.maximum(abs(signals @ fitted - accuracies), 2)
    return fitted


if __name__ == "__main__":
    rows = [
        (Path(run).name, name.partition("-")[0], scores["accuracy_12_tags"], scores["signals"])
        for run in sys.argv[1:]
        for name, scores in read_metrics(Path(run))["rounds"]["k-SRC"]["languages"].items()
    ]
    runs, languages, accuracies = (np.array([row[column] for row in rows]) for column in range(3))
    signals, errors = np.array([[1, *row[3].values()] for row in rows]), np.zeros((2, len(rows)))
    for language in set(languages):
        own = languages == language
        guesses = signals[own] @ fit(signals[~own], accuracies[~own], languages[~own]), accuracies[~own].mean()
        errors[:, own] = [abs(guess - accuracies[own]) for guess in guesses]
    print(dict(zip(["intercept", *rows[0][3]], fit(signals, accuracies, languages).round(2).tolist(), strict=True)))
    for name, chosen in ({run: runs == run for run in runs} | {"all": runs == runs}).items():
        error, plain = errors[:, chosen].mean(1)
        worst = errors[0, chosen].max()
        print(f"{name} ({chosen.sum()}): mean error {error:.1f}, worst {worst:.1f}; guessing the mean: {plain:.1f}")
