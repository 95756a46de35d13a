"""From a run's settings to its files: which Bibles it tags, which are its sources, and what it passes over."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bibletensor.data.bibles import FoundBible, find_bibles
from bibletensor.data.folders import (
    MOST_NAMES_SHOWN,
    PassedOver,
    describe_passed_over,
    list_some,
    pass_over,
    sources_folder,
)
from bibletensor.data.languages import matching_key, three_letters
from bibletensor.data.naming import plain_name
from bibletensor.data.text_files import FoundTexts, find_texts
from bibletensor.data.treebanks import FoundTreebanks, Treebanks, find_treebanks
from bibletensor.errors import UserError
from bibletensor.formats.bibles import BibleFiles

SAMPLE = Path(__file__).parent.parent / "sample"
FEW_NOTES = 5  # Of a great many Bibles whose naming needs a note, this many get one.
NO_BIBLE = "a treebank whose language has no Bible in data.bibles"


@dataclass(frozen=True)
class LanguageFiles:
    """A Bible, and the other files in its language."""

    language: str  # Translations that share this matching key never vote for each other.
    bible: BibleFiles
    named_by: str
    train: list[Path]
    dev: list[Path]
    tag_maps: list[Path]
    raw: list[Path]
    labelled: list[Path]


@dataclass(frozen=True)
class Inputs:
    """Everything that a run reads, and everything that it was given and does not read."""

    languages: dict[str, LanguageFiles]  # These are the targets and the sources, by name.
    targets: list[str]
    sources: list[str]
    relatives: dict[str, Treebanks]  # These languages, by code, lend a training treebank though they have no Bible.
    passed_over: list[PassedOver]
    notes: list[str]  # The user should read these lines.


def find_inputs(
    bibles: Sequence[Path],
    treebanks: str | None = None,
    *,
    raw: str | None = None,
    labelled: str | None = None,
    languages: Sequence[str] | None = None,
    sources: Sequence[str] | None = None,
    encoding: str | None = None,
    upper_bound: bool = False,
    need_sources: bool = True,
    takes_relatives: bool = False,
) -> Inputs:
    """Find a run's files. The arguments are the settings of `train` that have the same names.

    With no Bibles, this uses the built-in sample. With Bibles and no treebanks, it adds the fetched sources, and only
    the Bibles given are targets. Without `need_sources` it adds none, and a run may lack them. With
    `takes_relatives`, a treebank with no Bible is used too, unless `sources` leaves it out.
    """
    notes = []
    if not bibles:
        notes.append(
            "No data.bibles given: using the built-in sample. It is model-written, and its scores mean nothing."
        )
        bibles = [SAMPLE / "bibles"]
        encoding = None
        treebanks = treebanks or str(SAMPLE / "treebanks")
    given, passed_over = find_bibles(bibles, encoding)

    fetched: dict[str, FoundBible] = {}
    tagged = FoundTreebanks({}, [])
    if treebanks is not None:
        tagged = find_treebanks(Path(treebanks).expanduser())
    elif need_sources:
        fetched = _fetched_bibles(taken=given)
        tagged = find_treebanks(sources_folder() / "treebanks")
    available = given | fetched

    target_names = list(given) if languages is None else _resolve_names("languages", languages, given, fetched)
    with_bible = {bible.language for bible in available.values()}
    relatives = _relatives(tagged.by_language, with_bible, sources) if takes_relatives else {}
    if sources is None:
        source_names = _default_sources(fetched or given, tagged.by_language)
    else:
        voting = [name for name in sources if matching_key(name.lower()) not in relatives]
        source_names = _resolve_names("sources", voting or sources, fetched, given)
    if need_sources:
        _require_treebanks(source_names, available, tagged.by_language, treebanks or sources_folder() / "treebanks")
    used = {name: available[name] for name in sorted({*target_names, *source_names})}

    raw_texts = find_texts("data.raw", raw, target_names)
    labelled_texts = find_texts("data.labelled", labelled, target_names)
    files = {name: _language_files(name, bible, tagged, raw_texts, labelled_texts) for name, bible in used.items()}

    passed_over += _unused_bibles(given, used)
    if not fetched:
        trained_on = {used[name].language for name in (used if upper_bound else source_names)}
        others = {language: files for language, files in tagged.by_language.items() if language not in relatives}
        passed_over += [entry for files in relatives.values() for entry in pass_over(files.dev, NO_BIBLE)]
        passed_over += tagged.passed_over + _unused_treebanks(others, used, with_bible, trained_on)
    passed_over += raw_texts.passed_over + labelled_texts.passed_over

    notes += _describe_naming({name: bible for name, bible in used.items() if name in given})
    if fetched:
        notes += _describe_fetched(used, target_names, source_names)
    notes += describe_passed_over(passed_over)
    relatives = {three_letters(language): treebanks for language, treebanks in relatives.items()}
    if relatives:
        notes.append(
            f"These treebanks have no Bible, so they lend their words but do not vote: {list_some(list(relatives))}."
        )
    return Inputs(files, target_names, source_names, relatives, passed_over, notes)


def _relatives(
    treebanks: Mapping[str, Treebanks], with_bible: Collection[str], sources: Sequence[str] | None
) -> dict[str, Treebanks]:
    wanted = treebanks if sources is None else {matching_key(name.lower()) for name in sources}
    return {
        language: files
        for language, files in sorted(treebanks.items())
        if files.train and language not in with_bible and language in wanted
    }


def _language_files(
    name: str, bible: FoundBible, tagged: FoundTreebanks, raw: FoundTexts, labelled: FoundTexts
) -> LanguageFiles:
    treebanks = tagged.by_language.get(bible.language, Treebanks())
    return LanguageFiles(
        language=bible.language,
        bible=bible.files,
        named_by=bible.naming.named_by,
        train=treebanks.train,
        dev=treebanks.dev,
        tag_maps=treebanks.tag_maps,
        raw=raw.by_name.get(name, []),
        labelled=labelled.by_name.get(name, []),
    )


def _fetched_bibles(taken: Collection[str]) -> dict[str, FoundBible]:
    """The user's own Bible keeps its language's code, and a source in that language is named like `eng-source`."""
    folder = sources_folder()
    if not all(any((folder / kind).glob("[!.]*")) for kind in ("bibles", "treebanks")):
        raise UserError(
            "There are no sources: no treebanks are given, and none have been fetched. "
            "Run `bibletensor fetch sources` once, or add data.treebanks=DIR."
        )
    found = find_bibles([folder / "bibles"]).bibles
    return {f"{name}-source" if name in taken else name: bible for name, bible in found.items()}


def _default_sources(bibles: Mapping[str, FoundBible], treebanks: Mapping[str, Treebanks]) -> list[str]:
    """Of the translations in one language, only the first is a source."""
    first_names: dict[str, str] = {}
    for name, bible in bibles.items():
        if bible.language in treebanks and treebanks[bible.language].train:
            first_names.setdefault(bible.language, name)
    return sorted(first_names.values())


def _require_treebanks(
    sources: Sequence[str], bibles: Mapping[str, FoundBible], treebanks: Mapping[str, Treebanks], folder: str | Path
) -> None:
    cure = f"Put a file such as eng-train.conllu in {folder}"
    if not sources:
        raise UserError(f"There are no sources: no language has both a Bible and a training treebank. {cure}.")
    if lacking := [name for name in sources if not treebanks.get(bibles[name].language, Treebanks()).train]:
        raise UserError(f"sources: no training treebank for {', '.join(lacking)}. {cure}, or change sources.")


def _resolve_names(key: str, wanted: Sequence[str], *groups: Mapping[str, FoundBible]) -> list[str]:
    """Return the Bibles that the setting `key` asks for. An earlier group's Bibles are preferred."""
    if not wanted:
        raise UserError(f"{key}: the list is empty. Name at least one language, or leave {key} out.")
    indexes = list(map(_index, groups))
    found = {request: [name for index in indexes for name in index.matching(request)] for request in wanted}
    if unknown := [request for request, names in found.items() if not names]:
        known = " ".join(sorted(name for group in groups for name in group))
        raise UserError(f"{key}: data.bibles has no Bible for {', '.join(unknown)}. It has: {known}.")
    return sorted({names[0] for names in found.values()})


class _Index(NamedTuple):
    """Some Bibles' names, and the first name for each language and for each file."""

    names: Collection[str]
    by_language: dict[str, str]
    by_file: dict[str, str]

    def matching(self, request: str) -> list[str]:
        """A Bible answers to its name, then to any code of its language, then to the name of its file or folder."""
        lowered = request.lower()
        exact = request if request in self.names else None
        return list(filter(None, (exact, self.by_language.get(matching_key(lowered)), self.by_file.get(lowered))))


def _index(bibles: Mapping[str, FoundBible]) -> _Index:
    index = _Index(bibles, {}, {})
    for name, bible in bibles.items():
        index.by_language.setdefault(bible.language, name)
        for file in (bible.files.place.name, plain_name(bible.files.place)):
            index.by_file.setdefault(file.lower(), name)
    return index


def files_by_language(key: str, place: str | None, names: Sequence[str]) -> dict[str, list[Path]]:
    """Return only the files that `find_texts` finds."""
    return find_texts(key, place, names).by_name


def _unused_bibles(given: Mapping[str, FoundBible], used: Collection[str]) -> list[PassedOver]:
    passed_over = []
    for name, bible in given.items():
        if name in used:
            with suppress(UserError):  # A damaged Bible is reported when it is read, and costs no other language.
                passed_over += bible.files.passed_over()
        else:
            passed_over += pass_over(bible.files.files, "a Bible that is neither among the languages nor a source")
    return passed_over


def _unused_treebanks(
    treebanks: Mapping[str, Treebanks],
    used: Mapping[str, FoundBible],
    with_bible: Collection[str],
    trained_on: Collection[str],
) -> list[PassedOver]:
    in_run = {bible.language for bible in used.values()}
    passed_over = []
    for language, treebank in treebanks.items():
        files = treebank.train + treebank.dev + treebank.tag_maps
        if language not in with_bible:
            passed_over += pass_over(files, NO_BIBLE)
        elif language not in in_run:
            passed_over += pass_over(files, "a treebank of neither one of the languages nor a source")
        elif language not in trained_on:
            passed_over += pass_over(treebank.train, "a training set of a language that is not a source")
    return passed_over


def _describe_naming(bibles: Mapping[str, FoundBible]) -> list[str]:
    """Say how the Bibles were named, but for those whose file has that very name. Of many, tell only the doubtful."""
    renamed = [name for name, bible in bibles.items() if plain_name(bible.files.place) != name]
    if len(renamed) > MOST_NAMES_SHOWN:
        renamed = []
    notes = [
        f"{bible.files} is {name}, named by {bible.naming.named_by}."
        for name, bible in bibles.items()
        if name in renamed or bible.naming.is_doubtful or len(bible.files.files) > 1
    ]
    if len(notes) > MOST_NAMES_SHOWN:
        notes[FEW_NOTES:] = [f"The run's metrics.json says how {len(notes) - FEW_NOTES:,} more Bibles were named."]
    return notes


def _describe_fetched(used: Mapping[str, FoundBible], targets: Sequence[str], sources: Sequence[str]) -> list[str]:
    notes = [f"No data.treebanks given: using the fetched sources in {sources_folder()}: {list_some(sources)}."]
    source_of = {used[name].language: name for name in sources}
    for target in targets:
        if source := source_of.get(used[target].language):
            notes.append(
                f"{target} is the language of a source, whose treebank does not vote for it. "
                f"models/{source}.supervised.safetensors is trained on that treebank, and should tag it better."
            )
    return notes
