"""Downloading treebanks of Universal Dependencies, each from its own repository at one release."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from string import ascii_lowercase

from bibletensor.data.catalogues import read_catalogue
from bibletensor.data.downloads import Download, Fetcher, Missing, Outcome
from bibletensor.data.languages import matching_key, requested_language
from bibletensor.errors import RunStopped, UserError

RELEASE = "r2.15"
MOST_NUMBERED_PARTS = 20

# A training set that is too large for one file comes in parts. Most are lettered in order, but these are not.
_NAMED_PARTS = {"Czech-PDT": ("ca", "ct", "la", "lt", "ma", "mt", "va")}
_LICENCE_LINE = re.compile(r"^\s*Licen[sc]e:[ \t]*(\S.*?)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Treebank:
    """One of UD's repositories."""

    name: str  # This is like `English-EWT`.

    @property
    def repository(self) -> str:
        """The path of its files under the mirror."""
        return f"UniversalDependencies/UD_{self.name}/{RELEASE}"

    def file_name(self, split: str) -> str:
        """Return the name of a split's file, such as `en_ewt-ud-dev.conllu`."""
        language, _, corpus = self.name.partition("-")
        code = next(row["language"] for row in _catalogue() if row["treebank"].startswith(f"{language}-"))
        return f"{code}_{corpus.lower()}-ud-{split}.conllu"


@cache
def _catalogue() -> list[dict[str, str]]:
    """Each language's code in UD and its default treebank. A language's first row has the code of its files."""
    return read_catalogue("ud")


def choose_treebank(request: str) -> Treebank:
    """Return the treebank for a name such as `UD_English-GUM`, or the default one for a language's code or name."""
    language, _, corpus = request.removeprefix("UD_").replace(" ", "_").partition("-")
    by_name = [row for row in _catalogue() if row["treebank"].lower().startswith(f"{language.lower()}-")]
    if by_name and re.fullmatch(r"\w+", corpus):
        return Treebank(f"{by_name[0]['treebank'].partition('-')[0]}-{corpus}")
    key = requested_language(request)
    by_code = [row for row in _catalogue() if matching_key(row["language"]) == key]
    if rows := by_name + by_code:
        return Treebank(rows[0]["treebank"])
    raise UserError(
        f"No treebank is known for {request} in UD {RELEASE}. "
        "Give a language's code, its name in UD, such as Mbya_Guarani, or a treebank, such as UD_English-GUM."
    )


def fetch_ud(fetcher: Fetcher, names: Sequence[str], folder: Path) -> None:
    """Get the treebanks named, or else the paper's: its sources whole, and no training set for its other languages."""
    for treebank in dict.fromkeys([choose_treebank(name) for name in names]):
        fetch_treebank(fetcher, treebank, folder, ("train", "dev", "test"))
    if not names:
        splits = {"source": ("train", "dev", "test"), "test": ("dev", "test")}
        for row in _catalogue():
            if row["in_paper"]:
                fetch_treebank(fetcher, Treebank(row["treebank"]), folder, splits[row["in_paper"]])


def fetch_treebank(fetcher: Fetcher, treebank: Treebank, folder: Path, splits: Sequence[str]) -> None:
    """Get some splits of a treebank into a folder of its own. Only the test set is sure to exist."""
    licence = _read_licence(fetcher, treebank)

    def fetch(split: str) -> Outcome:
        name = treebank.file_name(split)
        file = Download(f"{treebank.repository}/{name}", folder / f"UD_{treebank.name}" / name, licence)
        return fetcher.fetch(file, optional=split != "test")

    for split in splits:
        if fetch(split) is Outcome.MISSING and split == "train" and not _fetch_parts(fetch, treebank):
            fetcher.notes.append(f"No training set was found for UD_{treebank.name}, so it cannot be a source.")


def _fetch_parts(fetch: Callable[[str], Outcome], treebank: Treebank) -> bool:
    """Get a training set that comes as `train-a`, `train-b` or `train-a-1`, `train-a-2`. Say whether it does."""
    if treebank.name in _NAMED_PARTS:
        outcomes = {fetch(f"train-{part}") for part in _NAMED_PARTS[treebank.name]}
        return outcomes != {Outcome.MISSING}
    for letter in ascii_lowercase:
        outcome = fetch(f"train-{letter}")
        if outcome is Outcome.MISSING:
            outcome = _fetch_numbered(fetch, f"train-{letter}")
        if outcome is not Outcome.IN_PLACE:
            return outcome is Outcome.FAILED or letter != "a"
    return True


def _fetch_numbered(fetch: Callable[[str], Outcome], part: str) -> Outcome:
    """Get a part's numbered files, up to the first that does not come."""
    for number in range(1, MOST_NUMBERED_PARTS + 1):
        outcome = fetch(f"{part}-{number}")
        if outcome is Outcome.MISSING and number > 1:
            break
        if outcome is not Outcome.IN_PLACE:
            return outcome
    return Outcome.IN_PLACE


def _read_licence(fetcher: Fetcher, treebank: Treebank) -> str:
    """UD requires a `License:` line at the end of each README. LICENSE.txt often starts with other terms."""
    for name in ("README.md", "README.txt"):
        try:
            readme = fetcher.read(f"{treebank.repository}/{name}")
        except Missing:
            continue
        except RunStopped:
            raise
        except UserError as error:
            fetcher.problems.append(str(error))
            break
        if lines := _LICENCE_LINE.findall(readme.decode(errors="replace")):
            return str(lines[-1])
    return "licence not found: see the treebank's README"
