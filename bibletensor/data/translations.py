"""This serves pipeline/plan.py until that calls find_inputs."""

from collections.abc import Sequence
from pathlib import Path

from bibletensor.data import bibles
from bibletensor.formats.bibles import BibleFiles


def find_bibles(places: Sequence[Path], monitor: object) -> dict[str, BibleFiles]:
    return {name: bible.files for name, bible in bibles.find_bibles(places).bibles.items()}
