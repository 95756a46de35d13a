"""Finding the treebanks and texts of each language in a user's folders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from bibletensor.data.languages import leading_code, matching_key
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles
from bibletensor.runtime.monitor import Monitor

SAMPLE = Path(__file__).parent.parent / "sample"

_TREEBANK = re.compile(r"[^.].*[-_.](train|dev|test)(?:[-_][\w-]+)?\.conll[ux]?(?:\.gz)?", re.IGNORECASE)


def _files(key: str, folder: Path, pattern: str) -> list[Path]:
    """Sorted, and without `x.gz` where `x` lies beside it."""
    if not folder.is_dir():
        raise UserError(f"{key}: {folder} is not a folder. Check the path.")
    paths = {path for path in folder.glob(pattern) if not path.is_dir()}
    return sorted(path for path in paths if path.suffix != ".gz" or path.with_suffix("") not in paths)


def find_treebanks(folder: Path, monitor: Monitor) -> dict[tuple[str, str], list[Path]]:
    """By matching key and split, or `map` for tag maps. Several treebanks of a language are used together."""
    found, passed = defaultdict(list), []
    for path in _files("data.treebanks", folder, "*.conll*") + _files("data.treebanks", folder, "*/**/*.conll*"):
        if (match := _TREEBANK.fullmatch(path.name)) and (code := leading_code(path.name)):
            found[matching_key(code), match[1].lower()].append(path)
        elif not path.name.startswith("."):
            passed.append(path.name)
    if passed:
        monitor.note(f"Not named like dan-train.conllu, so not read ({len(passed)}): {', '.join(passed[:5])}")
    for path in _files("data.treebanks", folder, "**/*.map"):
        found[_file_language(path), "map"].append(path)
    return dict(found)


def language_of(name: str) -> str:
    return matching_key(name.partition("-")[0])


def files_by_language(key: str, place: str | None, names: Sequence[str]) -> dict[str, list[Path]]:
    """A folder's files that start with the code of one of `names`. For one name, a lone file needs no code."""
    if place is None:
        return {}
    path = Path(place).expanduser()
    if path.is_file() and len(names) == 1:
        return {names[0]: [path]}
    files = [path] if path.is_file() else _files(key, path, "*")
    found = {name: [file for file in files if _file_language(file) == language_of(name)] for name in names}
    if not any(found.values()):
        raise UserError(f"{key}: no file at {path} is named for one of the languages. Name it like {names[0]}.txt.")
    return {name: own for name, own in found.items() if own}


def _file_language(path: Path) -> str:
    return matching_key(leading_code(path.name) or "")


def resolve_names(key: str, wanted: Sequence[str], bibles: dict[str, BibleFiles]) -> list[str]:
    by_key = {bible.place.name.lower(): name for name, bible in bibles.items()}
    by_key |= {matching_key(name): name for name in reversed(bibles)}
    names = {name: name if name in bibles else by_key.get(matching_key(name.lower())) for name in wanted}
    if unknown := [name for name, found in names.items() if found is None]:
        raise UserError(f"{key}: data.bibles has no Bible for {', '.join(unknown)}. It has: {' '.join(bibles)}.")
    if not names:
        raise UserError(f"{key}: the list is empty. Name at least one language, or leave {key} out.")
    return sorted({name for name in names.values() if name})
