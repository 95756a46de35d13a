"""Finding each language's raw text, tagged sentences or dictionary in a folder."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bibletensor.data.folders import PassedOver, list_folder, pass_over
from bibletensor.data.languages import matching_key
from bibletensor.data.naming import language_in, name_words
from bibletensor.errors import UserError


class FoundTexts(NamedTuple):
    """The files of a folder by the name of their language's Bible, and those that are for none."""

    by_name: dict[str, list[Path]]
    passed_over: list[PassedOver]


def find_texts(key: str, place: str | None, names: Sequence[str]) -> FoundTexts:
    """Find the files that are named for the languages of `names`. For one name, a lone file may have any name."""
    if place is None:
        return FoundTexts({}, [])
    path = Path(place).expanduser()
    if path.is_file() and len(names) == 1:
        return FoundTexts({names[0]: [path]}, [])
    if not path.exists():
        raise UserError(f"{key}: {path} is not a folder or a file. Check the path.")

    files = [path]
    passed_over: list[PassedOver] = []
    if path.is_dir():
        listing = list_folder(path)
        files = listing.files
        passed_over = listing.passed_over + pass_over(listing.folders, f"a folder within {key}")
    by_name = defaultdict(list)
    for file in files:
        owners = [name for name in names if _is_named_for(file, name.partition("-")[0])]
        for name in owners:
            by_name[name].append(file)
        if not owners:
            passed_over += pass_over([file], f"in {key}, but not named for a language that is trained")
    if not by_name:
        raise UserError(f"{key}: no file at {path} is named for one of the languages. Name it like {names[0]}.txt.")
    return FoundTexts(dict(by_name), passed_over)


def _is_named_for(file: Path, code: str) -> bool:
    """`code` may also be the name of a Bible whose language is unknown, such as `my_project`."""
    words = name_words(file)
    named = language_in(tuple(words))
    if named and matching_key(named.code) == matching_key(code):
        return True
    return f"{'_'.join(words).lower()}_".startswith(f"{code}_")
