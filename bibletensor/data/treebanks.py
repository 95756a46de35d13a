"""Finding each language's treebanks in a folder."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from bibletensor.data.folders import PassedOver, list_folder, pass_over
from bibletensor.data.languages import leading_code, matching_key
from bibletensor.errors import UserError

_TREEBANK = re.compile(r".*[-_.](?P<split>train|dev|test)(?:[-_][\w-]+)?\.conll[ux]?(?:\.gz)?", re.IGNORECASE)


@dataclass(frozen=True)
class Treebanks:
    """One language's tagged files. Several treebanks of a language are used together."""

    train: list[Path] = field(default_factory=list)
    dev: list[Path] = field(default_factory=list)
    tag_maps: list[Path] = field(default_factory=list)


class FoundTreebanks(NamedTuple):
    """Treebanks by their language's matching key, and the files that are in none of them."""

    by_language: dict[str, Treebanks]
    passed_over: list[PassedOver]


def find_treebanks(folder: Path) -> FoundTreebanks:
    """Find the files named like `dan-train.conllu` or `dan.map`, in a folder and in all folders within it."""
    if not folder.is_dir():
        raise UserError(f"data.treebanks: {folder} is not a folder. Check the path.")
    by_language: dict[str, Treebanks] = defaultdict(Treebanks)
    passed_over: list[PassedOver] = []
    for path in _walk(folder, passed_over, visited=set()):
        language = _language(path)
        match = _TREEBANK.fullmatch(path.name)
        if language and path.suffix == ".map":
            by_language[language].tag_maps.append(path)
        elif not (language and match):
            passed_over += pass_over([path], "not named like dan-train.conllu or dan-dev.conllu")
        elif match["split"].lower() == "train":
            by_language[language].train.append(path)
        elif match["split"].lower() == "dev":
            by_language[language].dev.append(path)
        else:
            passed_over += pass_over([path], "a test set, which is kept for bibletensor evaluate")
    return FoundTreebanks(dict(by_language), passed_over)


def _walk(folder: Path, passed_over: list[PassedOver], visited: set[Path]) -> Iterator[Path]:
    """Links are followed, but no folder is read twice."""
    visited.add(folder.resolve())
    listing = list_folder(folder)
    passed_over += listing.passed_over
    yield from listing.files
    for inner in listing.folders:
        if inner.resolve() not in visited:
            yield from _walk(inner, passed_over, visited)


def _language(path: Path) -> str | None:
    """UD files both written Norwegians under `no`, and tells them apart by the treebank's name."""
    code = leading_code(path.name)
    if code == "nor" and "nynorsk" in f"{path.parent.name}/{path.name}".lower():
        code = "nno"
    return matching_key(code) if code else None
