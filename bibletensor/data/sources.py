"""Downloading the recommended sources: a Bible and a treebank for each of the paper's 17 source languages."""

from collections.abc import Sequence
from pathlib import Path

from bibletensor.data.catalogues import read_catalogue
from bibletensor.data.collections import EBIBLE, fetch_ebible_references
from bibletensor.data.downloads import Download, Fetcher
from bibletensor.data.languages import matching_key, requested_language
from bibletensor.data.universal_dependencies import RELEASE, Treebank, fetch_treebank
from bibletensor.errors import UserError


def fetch_sources(fetcher: Fetcher, names: Sequence[str], folder: Path) -> None:
    """Get the sources named, or all, and note how they differ from those behind the published figures."""
    sources = _choose(names)
    for source in sources:
        if source["remote"].startswith(EBIBLE):
            fetch_ebible_references(fetcher, folder / "bibles")
        local = folder / "bibles" / source["file"]
        fetcher.fetch(Download(source["remote"], local, source["licence"], source["sha256"]))
        fetch_treebank(fetcher, Treebank(source["treebank"]), folder / "treebanks", ("train", "dev"))

    fetcher.notes.append("These differ from the data behind the manual's figures, so your scores may differ:")
    fetcher.notes += [f"  {source['language']}: {source['differs']}" for source in sources if source["differs"]]
    fetcher.notes.append(
        f"  treebanks: the official training sets of UD {RELEASE}. Those measured had up to 150,000 words, "
        "most of them put together from several treebanks."
    )


def _choose(names: Sequence[str]) -> list[dict[str, str]]:
    by_language = {matching_key(source["language"]): source for source in read_catalogue("sources")}
    if unknown := [name for name in names if requested_language(name) not in by_language]:
        known = " ".join(source["language"] for source in by_language.values())
        raise UserError(f"There is no recommended source for {', '.join(unknown)}. Choose from: {known}.")
    wanted = {requested_language(name) for name in names}
    return [source for language, source in by_language.items() if language in wanted or not names]
