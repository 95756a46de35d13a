"""Writing small Bibles for a test, and reading them back in a form that is easy to compare."""

import zipfile
from pathlib import Path

from bibletensor.corpus.references import ALL_BOOKS, format_reference
from bibletensor.formats.bibles import BibleFiles


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def write_project(folder, files, **settings):
    """Write a Paratext project whose books are named like 41MATX.SFM, unless the settings say otherwise."""
    settings = {"LanguageIsoCode": "wo:::", "Versification": 4, "FileNamePostPart": "X.SFM"} | settings
    elements = "".join(f"<{name}>{value}</{name}>" for name, value in settings.items() if value is not None)
    for name, content in {"Settings.xml": f"<ScriptureText>{elements}</ScriptureText>", **files}.items():
        write(f"{folder}/{name}", content)
    return Path(folder)


def zipped(folder):
    with zipfile.ZipFile(f"{folder}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in Path(folder).rglob("*"):
            archive.write(path)
    return Path(f"{folder}.zip")


def used_verses(path, books=ALL_BOOKS, encoding=None):
    """Return the cleaned text that a run would use, by reference."""
    verses = BibleFiles.at(Path(path), encoding).cleaned(books, english_numbers=True).verses
    return {format_reference(verse.reference, verse.spans): verse.text for verse in verses}


def reported(path, books=ALL_BOOKS):
    """Return the places of a Bible's problems, by reason."""
    problems = BibleFiles.at(Path(path)).cleaned(books, english_numbers=True).problems
    return {problem["reason"]: problem["references"] for problem in problems}
