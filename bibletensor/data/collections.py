"""Downloading Bibles from the Edinburgh and eBible corpora, each at a pinned revision."""

import csv
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from bibletensor.data.catalogues import read_catalogue
from bibletensor.data.downloads import Download, Fetcher
from bibletensor.data.languages import matching_key, requested_language
from bibletensor.errors import UserError

EDINBURGH = "christos-c/bible-corpus/44e5fca1bfb369a5da2ee23ebc6f421c88489c5c"
EBIBLE = "BibleNLP/ebible/2bde52b4c2cfd7056cf4ed07c48969647df79744"


def fetch_edinburgh(fetcher: Fetcher, names: Sequence[str], folder: Path) -> None:
    """Get the Bibles named, or all, without the copies that are already split into words."""
    rows = _read_remote_catalogue(fetcher, f"{EDINBURGH}/metadata.csv", {"Filename", "ISO_639-3"})
    listed = {Path(row["Filename"]).name: row["ISO_639-3"] for row in rows if "-tok." not in row["Filename"]}
    checked = read_catalogue("edinburgh")
    checksums = {row["file"]: row["sha256"] for row in checked}

    # The corpus's own catalogue lags behind its files, so a language's checked file takes the place of a stale name.
    unlisted = {row["language"]: row["file"] for row in checked if row["file"] not in listed}
    languages = {unlisted.get(code, name): code for name, code in listed.items()}

    for name in _choose(names, languages, "The Edinburgh corpus") if names else languages:
        remote = f"{EDINBURGH}/bibles/{name}"
        fetcher.fetch(Download(remote, folder / name, "CC0 1.0, by its repository", checksums.get(name, "")))


def fetch_ebible(fetcher: Fetcher, names: Sequence[str], folder: Path) -> None:
    """Get the translations named. The catalogue also lists private projects, whose text is not published."""
    if not names:
        raise UserError("eBible has a thousand translations. Name some languages, as in: fetch ebible wol eng-engbsb")
    rows = _read_remote_catalogue(fetcher, f"{EBIBLE}/metadata/licences.tsv", {"ID", "Licence Type"})
    identifiers = {row["ID"].replace("-", "_"): row for row in rows if re.fullmatch(r"[\w-]+", row["ID"])}
    files = {f"{identifier[:3]}-{identifier}.txt": row for identifier, row in identifiers.items()}
    languages = {name: name[:3] for name in files}
    private = {name for name, row in files.items() if row.get("File", "").startswith("private_projects")}

    chosen = _choose(names, languages, "eBible")
    for request in names:
        if private.issuperset(_choose([request], languages, "eBible")):
            fetcher.problems.append(f"eBible has {request} only as a private project. Ask its owners for the text.")
    if not private.issuperset(chosen):
        fetch_ebible_references(fetcher, folder)
    for name in chosen:
        if name in private:
            fetcher.notes.append(f"{name} is left out: it is a private project.")
        else:
            fetcher.fetch(Download(f"{EBIBLE}/corpus/{name}", folder / name, _ebible_licence(files[name])))


def fetch_ebible_references(fetcher: Fetcher, folder: Path) -> None:
    """Get the list that says which verse is on each line of an eBible file."""
    fetcher.fetch(Download(f"{EBIBLE}/metadata/vref.txt", folder / "vref.txt", "verse references"))


def _ebible_licence(row: Mapping[str, str]) -> str:
    kind = row["Licence Type"] or "no licence stated"
    if kind.startswith("by"):
        kind = f"CC {kind.upper()}"
    parts = (kind, row.get("Licence Version"), row.get("Copyright Holder"))
    return " ".join(dict.fromkeys(filter(None, parts)))


def _read_remote_catalogue(fetcher: Fetcher, remote: str, columns: set[str]) -> list[dict[str, str]]:
    lines = fetcher.read(remote).decode("utf-8-sig", "replace").splitlines()
    reader = csv.DictReader(lines, dialect="excel-tab" if remote.endswith(".tsv") else "excel", restval="")
    if not columns <= set(reader.fieldnames or ()):
        raise UserError(f"{remote} on {fetcher.mirror} is not the catalogue that was expected. Check the mirror.")
    return list(reader)


def _choose(names: Sequence[str], languages: Mapping[str, str], collection: str) -> list[str]:
    """Return the files that are named, or whose language is. `languages` has each file's code."""
    chosen = {name: _files_for(name, languages) for name in names}
    if unknown := [name for name, files in chosen.items() if not files]:
        raise UserError(f"{collection} has nothing for {', '.join(unknown)}. Give ISO 639 codes, such as wol.")
    return sorted({file for files in chosen.values() for file in files})


def _files_for(name: str, languages: Mapping[str, str]) -> list[str]:
    by_file = [file for file in languages if Path(file).stem.lower() == name.lower()]
    language = requested_language(name)
    return by_file or [file for file, code in languages.items() if matching_key(code) == language]
