"""What `fetch` downloads from each public collection, at a pinned revision."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import langcodes

from bibletensor.data.downloads import Download, Missing, get
from bibletensor.data.languages import matching_key, three_letters
from bibletensor.errors import UserError

EDINBURGH = "christos-c/bible-corpus/44e5fca1bfb369a5da2ee23ebc6f421c88489c5c"
EBIBLE = "BibleNLP/ebible/2bde52b4c2cfd7056cf4ed07c48969647df79744"
UD_RELEASE = "r2.15"

_RENAMED = {"Campa-NT.xml": "Ashaninka-NT.xml"}  # since the catalogue was written
_SOURCES = {
    "bg": "Bulgarian-BTB", "cs": "Czech-CAC", "da": "Danish-DDT", "de": "German-GSD", "el": "Greek-GDT",
    "en": "English-EWT", "es": "Spanish-AnCora", "eu": "Basque-BDT", "fr": "French-GSD", "hu": "Hungarian-Szeged",
    "id": "Indonesian-GSD", "it": "Italian-ISDT", "no": "Norwegian-Bokmaal", "pl": "Polish-PDB",
    "pt": "Portuguese-Bosque", "sv": "Swedish-Talbanken", "tr": "Turkish-IMST",
}  # fmt: skip
_TESTED = {
    "fa": "Persian-Seraji", "hi": "Hindi-HDTB", "hr": "Croatian-SET", "is": "Icelandic-Modern", "mr": "Marathi-UFAL",
    "sl": "Slovenian-SSJ", "sr": "Serbian-SET",
}  # fmt: skip
_TREEBANKS = _SOURCES | _TESTED | {
    "af": "Afrikaans-AfriBooms", "ar": "Arabic-PADT", "cop": "Coptic-Scriptorium", "et": "Estonian-EDT",
    "fi": "Finnish-TDT", "gd": "Scottish_Gaelic-ARCOSG", "gv": "Manx-Cadhan", "he": "Hebrew-HTB",
    "hy": "Armenian-ArmTDP", "ja": "Japanese-GSD", "ko": "Korean-GSD", "la": "Latin-Perseus",
    "lt": "Lithuanian-ALKSNIS", "lv": "Latvian-LVTB", "nl": "Dutch-LassySmall", "quc": "Kiche-IU",
    "ro": "Romanian-RRT", "ru": "Russian-GSD", "sk": "Slovak-SNK", "sq": "Albanian-STAF", "ta": "Tamil-TTB",
    "tl": "Tagalog-Ugnayan", "uk": "Ukrainian-IU", "vi": "Vietnamese-VTB", "wo": "Wolof-WTB", "zh": "Chinese-GSD",
}  # fmt: skip


def _catalogue(mirror: str, remote: str, columns: set[str]) -> list[dict[str, str]]:
    lines = get(mirror, remote).decode("utf-8-sig", "replace").splitlines()
    reader = csv.DictReader(lines, dialect="excel-tab" if remote.endswith(".tsv") else "excel", restval="")
    if not columns <= set(reader.fieldnames or ()):
        raise UserError(f"{remote} on {mirror} is not the catalogue that was expected. Check the mirror.")
    return list(reader)


def _choose(names: Sequence[str], languages: Mapping[str, str], collection: str) -> list[str]:
    """The entries that are named, or whose language is. `languages` has each entry's code."""
    chosen = {
        name: [
            entry
            for entry, code in languages.items()
            if name.lower() == Path(entry).stem.lower() or matching_key(name.lower()) == matching_key(code)
        ]
        for name in names
    }
    if unknown := [name for name, entries in chosen.items() if not entries]:
        raise UserError(f"{collection} has nothing for {', '.join(unknown)}. Give ISO 639 codes, such as wol.")
    return sorted({entry for entries in chosen.values() for entry in entries})


def edinburgh(names: Sequence[str], folder: Path, mirror: str) -> Iterator[Download]:
    """Without the copies that are already split into words."""
    rows = _catalogue(mirror, f"{EDINBURGH}/metadata.csv", {"Filename", "ISO_639-3"})
    files = {Path(row["Filename"]).name: row["ISO_639-3"] for row in rows if "-tok." not in row["Filename"]}
    files = {_RENAMED.get(name, name): code for name, code in files.items()}
    lines = Path(__file__).with_name("edinburgh.sha256").read_text(encoding="utf-8").splitlines()
    checksums = {name: checksum for checksum, name in (line.split("  ") for line in lines)}
    for name in _choose(names, files, "The Edinburgh corpus") if names else files:
        yield Download(f"{EDINBURGH}/bibles/{name}", folder / name, "CC0 1.0, by its repository", checksums.get(name))


def _ebible_licence(row: Mapping[str, str]) -> str:
    kind = row["Licence Type"] or "no licence stated"
    parts = (
        f"CC {kind.upper()}" if kind.startswith("by") else kind,
        row.get("Licence Version"),
        row.get("Copyright Holder"),
    )
    return " ".join(dict.fromkeys(filter(None, parts)))


def ebible(names: Sequence[str], folder: Path, mirror: str) -> Iterator[Download]:
    if not names:
        raise UserError("eBible has a thousand translations. Name some languages, as in: fetch ebible wol eng-engbsb")
    rows = _catalogue(mirror, f"{EBIBLE}/metadata/licences.tsv", {"ID", "Licence Type"})
    ids = {row["ID"].replace("-", "_"): row for row in rows if re.fullmatch(r"[\w-]+", row["ID"])}
    files = {f"{name[:3]}-{name}.txt": row for name, row in ids.items()}
    chosen = _choose(names, {name: name[:3] for name in files}, "eBible")
    yield Download(f"{EBIBLE}/metadata/vref.txt", folder / "vref.txt", "verse references")
    for name in chosen:
        yield Download(f"{EBIBLE}/corpus/{name}", folder / name, _ebible_licence(files[name]))


def _treebank(name: str) -> tuple[str, str]:
    """Its language's code in UD, and its name without `UD_`."""
    if match := re.fullmatch(r"UD_((\w+)-\w+)", name):
        codes = {treebank.partition("-")[0]: code for code, treebank in _TREEBANKS.items()}
        with suppress(LookupError):
            return codes.get(match[2]) or str(
                langcodes.find(match[2].replace("_", " "), language="en").language
            ), match[1]
    for code, treebank in _TREEBANKS.items():
        if matching_key(code) == matching_key(name.lower()):
            return code, treebank
    known = " ".join(sorted(map(three_letters, _TREEBANKS)))
    raise UserError(f"No treebank is known for {name}. Name one like UD_English-GUM, or choose from: {known}.")


def universal_dependencies(names: Sequence[str], folder: Path, mirror: str) -> Iterator[Download]:
    for code, treebank in list(map(_treebank, names)) or (_SOURCES | _TESTED).items():
        remote, local = f"UniversalDependencies/UD_{treebank}/{UD_RELEASE}", folder / f"UD_{treebank}"
        try:
            terms = " ".join(get(mirror, f"{remote}/LICENSE.txt").decode(errors="replace").split())[:200]
        except Missing:
            terms = "no licence file found: see the treebank's README"
        for split in ("train", "dev", "test") if names or code in _SOURCES else ("dev", "test"):
            name = f"{code}_{treebank.partition('-')[2].lower()}-ud-{split}.conllu"
            yield Download(f"{remote}/{name}", local / name, terms, is_optional=split != "test")  # all have a test set


COLLECTIONS = {"edinburgh": edinburgh, "ebible": ebible, "ud": universal_dependencies}
