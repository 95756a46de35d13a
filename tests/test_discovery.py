"""How a user's files are found, and how Bibles get their languages."""

import csv
import shutil
from pathlib import Path

import pytest

from bibletensor.data.bibles import find_bibles
from bibletensor.data.discovery import SAMPLE, find_inputs
from bibletensor.data.folders import sources_folder
from bibletensor.data.languages import leading_code, matching_key
from bibletensor.errors import UserError

GENESIS = "01001001"
MARK = "41001001"
LUKE = "42001001"


def write(name, text=""):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def bible(name, *verses, declares=None):
    header = f"# closest_ISO_639-3:\t{declares}\n" if declares else ""
    return write(name, header + "".join(f"{verse}\tSome words.\n" for verse in verses or [MARK]))


def book(name, code):
    return write(name, f"\\id {code}\n\\c 1\n\\p\n\\v 1 Some words.\n")


def project(name, code):
    write(f"{name}/Settings.xml", f"<ScriptureText><LanguageIsoCode>{code}:::</LanguageIsoCode></ScriptureText>")
    return book(f"{name}/42MRK.SFM", "MRK").parent


def files_by_name(*places):
    found = find_bibles([Path(place) for place in places]).bibles
    return {name: [path.name for path in bible.files.files] for name, bible in found.items()}


@pytest.mark.parametrize(
    ("name", "declared", "expected"),
    [
        ("dan", None, "dan"),
        ("NLD", None, "nld"),
        ("con_", None, "con"),
        ("da-1931", None, "dan"),
        ("tgl-x-bible", None, "tgl"),
        ("ger", None, "deu"),
        ("Mark_wol", None, "wol"),
        ("WolofNT", None, "wol"),
        ("K'iche'-NT", None, "quc"),
        ("English-WEB", None, "eng"),
        ("Swiss_German", None, "gsw"),
        ("Arabic, Chadian", None, "shu"),
        ("Norwegian-Nynorsk", None, "nno"),
        ("Dan-NT", None, "dnj"),
        ("Ga", None, "gaa"),
        ("my-bible", None, "my_bible"),
        ("English_Creole", None, "english_creole"),
        ("Spanish-Quechua", None, "spanish_quechua"),
        ("Germany", None, "germany"),
        ("MyLang-draft", None, "mylang"),
        ("my-bible", "wol", "wol"),
        ("it-draft", "wol", "wol"),
        ("ben-draft", "wol", "wol"),
        ("new-testament", "wol", "wol"),
        ("kjv", "eng", "eng"),
        ("dan", "dnj", "dnj"),
        ("ga", "gaa", "gaa"),
        ("English_Creole", "jam", "jam"),
        ("French back translation", "hat", "hat"),
        ("Arabic", "arz", "arz"),
        ("nor", "nno", "nno"),
        ("SF_2009_LUTH1912", "GER", "deu"),
        ("Basque-NT", "baq", "eus"),
        ("Dinka-NT", "dik", "dik"),
        ("Swahili-NT", "ssw", "swa"),
        ("rmn", "rom", "rmn"),
        ("epo", "esp", "epo"),
        ("hbo-wlc", "he", "hbo"),
    ],
)
def test_a_bibles_language(name, declared, expected):
    assert list(files_by_name(bible(f"{name}.txt", declares=declared))) == [expected]


def test_a_projects_settings_come_before_any_name():
    assert list(files_by_name(project("dan", "dnj"), project("English", "jam"))) == ["dnj", "jam"]


def test_a_header_and_a_name_that_disagree_are_pointed_out():
    notes = find_inputs([bible("swh.txt", declares="ssw"), bible("wol.txt")], need_sources=False).notes
    assert notes == ["swh.txt is swh, named by 'swh' in its name, although its header says ssw."]


def test_every_real_bible_has_the_code_of_its_name(shared):
    found = files_by_name(shared / "bibles")
    assert found == {path.name[:3]: [path.name] for path in (shared / "bibles").glob("*.gz")}


def test_the_edinburgh_files_have_their_language_under_their_own_names(shared):
    macrolanguages = {"rmn": "rom", "swh": "swa", "ttq": "tmh"}
    expected = {}
    with (shared / "bibles/SOURCES.tsv").open(encoding="utf-8") as table:
        for row in csv.DictReader(table, dialect="excel-tab"):
            if row["format"] == "CES":
                name = f"{Path(row['path']).name}.gz"
                Path(name).symlink_to(shared / "bibles" / row["file"])
                code = row["file"][:3]
                expected[macrolanguages.get(code, code)] = [name]
    assert files_by_name(".") == expected


@pytest.mark.parametrize(
    ("code", "treebank"),
    [("dan", "da_ddt"), ("pes", "fa_seraji"), ("nob", "no_bokmaal"), ("tgl", "tl_trg"), ("cmn", "zh_gsd")],
)
def test_codes_match_across_conventions(code, treebank):
    assert matching_key(code) == matching_key(leading_code(f"{treebank}-ud-train.conllu")) != matching_key("swe")


def test_each_written_norwegian_has_its_own_treebanks():
    places = [bible("nor.txt"), bible("nno.txt")]
    bokmaal = write("ud/no_bokmaal-ud-train.conllu")
    assert find_inputs(places, "ud").sources == ["nor"]
    nynorsk = write("ud/no_nynorsk-ud-train.conllu")
    languages = find_inputs(places, "ud").languages
    assert languages["nor"].train == [bokmaal]
    assert languages["nno"].train == [nynorsk]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("nld-OT", "nld-NT"),
        ("nld_Old_Testament", "nld_New_Testament"),
        ("nld-oud", "nld-nieuw"),
        ("nld-1", "nld-2"),
        ("Dutch Genesis", "Dutch Mark"),
        ("nld/01-GEN", "nld/41-MRK"),
        ("nld/gen", "nld/mrk"),
        ("nld-Song of Solomon", "nld-II John"),
    ],
)
def test_a_bible_in_two_files_is_one(first, second):
    paths = [bible(f"bibles/{first}.txt", GENESIS), bible(f"bibles/{second}.txt", MARK)]
    assert files_by_name("bibles") == {"nld": [path.name for path in paths]}


def test_parts_may_be_listed_or_lie_in_folders_of_their_own():
    listed = [bible("nld-NT.txt", MARK), bible("nld-OT.txt", GENESIS)]
    assert files_by_name(*listed) == {"nld": ["nld-OT.txt", "nld-NT.txt"]}
    book("wol/OT/GEN.usfm", "GEN")
    book("wol/NT/MRK.usfm", "MRK")
    assert files_by_name("wol") == {"wol": ["GEN.usfm", "MRK.usfm"]}


def test_a_folder_gives_the_language_of_books_with_local_names_unless_it_is_a_home(monkeypatch):
    bible("ben/Marcus.txt", MARK)
    bible("ben/Lucas.txt", LUKE)
    assert files_by_name("ben") == {"ben": ["Marcus.txt", "Lucas.txt"]}
    monkeypatch.setattr(Path, "home", lambda: Path("ben"))
    assert list(files_by_name("ben")) == ["lucas", "marcus"]


def test_a_damaged_file_is_left_for_the_run_to_report():
    places = [write("nld.zip", "not a zip"), bible("nld-1951.txt")]
    assert find_inputs(places, need_sources=False).targets == ["nld", "nld-1951"]


def test_translations_of_the_same_books_stay_apart():
    bible("all/nld-1637.txt", GENESIS, MARK)
    bible("all/nld-1951.txt", MARK, LUKE)
    book("all/wol-NT.usfm", "MRK")
    book("all/wol-NT-2.usfm", "MRK")
    for translation in ("a", "b"):
        bible(f"all/deu-{translation}-OT.txt", GENESIS)
        bible(f"all/deu-{translation}-NT.txt", MARK)
    assert sorted(files_by_name("all").values()) == [
        ["deu-a-OT.txt", "deu-a-NT.txt"],
        ["deu-b-OT.txt", "deu-b-NT.txt"],
        ["nld-1637.txt"],
        ["nld-1951.txt"],
        ["wol-NT-2.usfm"],
        ["wol-NT.usfm"],
    ]


def test_files_and_folders_in_any_mix():
    project("all/My Project", "wo")
    for name in ("eng-bsb-PSA", "eng-bsb-MRK", "eng-ult-JON"):
        book(f"all/{name}.usfm", name[-3:])
    for name in ("mrk", "job", "heb"):
        book(f"quc/{name}.usfm", name.upper())
    book("quc/43-LUK-ULB.usfm", "LUK")
    assert files_by_name("all", "quc", bible("dan.txt"), project("other", "wol"), "dan.txt") == {
        "dan": ["dan.txt"],
        "eng": ["eng-bsb-MRK.usfm", "eng-bsb-PSA.usfm"],
        "eng-ult-JON": ["eng-ult-JON.usfm"],
        "quc": ["43-LUK-ULB.usfm", "heb.usfm", "job.usfm", "mrk.usfm"],
        "wol": ["42MRK.SFM"],
        "wol-other": ["42MRK.SFM"],
    }


def test_languages_that_are_spelt_like_books_stay_languages():
    for code, verse in (("dan", GENESIS), ("heb", MARK), ("rom", LUKE)):
        bible(f"all/{code}.txt", verse)
    assert list(files_by_name("all")) == ["dan", "heb", "rom"]


def test_every_file_that_is_not_read_is_named_with_a_reason():
    read = [
        bible("bibles/eng.txt"),
        bible("bibles/wol.txt"),
        write("ud/eng-train.conllu"),
        write("raw/Wolof stories.txt"),
        write("labelled/wo.tsv"),
    ]
    unread = {
        bible("bibles/ita.txt"): "neither among the languages",
        write("bibles/wol.txt.gz"): "unpacked file",
        write("bibles/wol.docx"): "ending",
        write("bibles/notes.txt"): "document",
        bible("bibles/drafts/deu.txt").parent: "list it",
        write("ud/eng-test.conllu"): "test set",
        write("ud/more/english.conllu"): "not named like",
        write("ud/eng-dev.tsv"): "not named like",
        write("ud/fin-dev.conllu"): "no Bible",
        write("ud/ita-dev.conllu"): "neither one of the languages",
        write("ud/wol-train.conllu"): "not a source",
        write("raw/stories.txt"): "data.raw",
        write("labelled/ita.tsv"): "data.labelled",
    }
    inputs = find_inputs([Path("bibles")], "ud", raw="raw", labelled="labelled", languages=["wol"], sources=["eng"])

    reasons = {Path(entry["file"]): entry["reason"] for entry in inputs.passed_over}
    assert reasons.keys() == unread.keys()
    for path, reason in unread.items():
        assert reason in reasons[path]
        assert str(path) in "\n".join(inputs.notes)
    assert inputs.languages["wol"].raw + inputs.languages["wol"].labelled == read[-2:]


def test_a_training_treebank_without_a_bible_is_found():
    train = write("ud/fi_tdt-ud-train.conllu")
    write("ud/eng-train.conllu")
    write("ud/est-dev.conllu")
    without_bible = find_inputs([bible("eng.txt")], "ud", takes_relatives=True).relatives
    assert {code: treebanks.train for code, treebanks in without_bible.items()} == {"fin": [train]}


def test_without_treebanks_the_fetched_sources_serve_and_are_not_trained():
    mine = [project("My Project", "wol"), bible("English.txt")]
    with pytest.raises(UserError, match="bibletensor fetch sources"):
        find_inputs(mine)
    shutil.copytree(SAMPLE, sources_folder())

    inputs = find_inputs(mine)
    assert inputs.targets == ["eng", "wol"]
    assert inputs.sources == ["deu", "eng-source", "spa"]
    assert inputs.languages["eng"].bible.files == [Path("English.txt")]
    assert inputs.languages["eng"].language == inputs.languages["eng-source"].language
    assert any("eng-source.supervised" in note for note in inputs.notes)

    chosen = find_inputs(mine, languages=["en", "My Project"], sources=["eng"])
    assert chosen.targets == ["eng", "wol"]
    assert chosen.sources == ["eng-source"]
