"""What a Paratext project declares, in a folder and in a zip file."""

from pathlib import Path

import pytest
from bible_files import reported, used_verses, write, write_project, zipped

from bibletensor import UserError
from bibletensor.corpus.references import select_books
from bibletensor.formats.bibles import BibleFiles
from bibletensor.formats.collector import UNREADABLE_BOOK


def book(code, text, chapter=1, verse=1):
    return f"\\id {code}\n\\c {chapter}\n\\p\n\\v {verse} {text}\n"


@pytest.fixture(params=["folder", "zip"])
def project(request):
    def make(files, **settings):
        folder = write_project("p", files, **settings)
        return zipped(folder) if request.param == "zip" else folder

    return make


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"Language": "Dan", "LanguageIsoCode": "dnj:::"}, "dnj"),
        ({"Language": "Ga", "LanguageIsoCode": "gaa-Latn"}, "gaa"),
        ({"Language": "Dan", "LanguageIsoCode": None}, None),
        ({"LanguageIsoCode": "qab:::"}, None),
    ],
)
def test_the_language_is_the_iso_code(project, settings, code):
    files = BibleFiles.at(project({"42MRKX.SFM": book("MRK", "a")}, **settings))
    assert files.is_project
    assert files.declared_language() == code


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("42MRKX.PTW", {"FileNamePostPart": "X.PTW"}),
        ("42mrkx.sfm", {}),
        ("wo-MRK.txt", {"FileNamePrePart": "wo-", "FileNamePostPart": ".txt", "FileNameBookNameForm": "MAT"}),
        ("42.SFM", {"FileNamePostPart": ".SFM", "FileNameBookNameForm": "41"}),
    ],
)
def test_only_the_files_that_the_settings_name_are_read(project, name, settings):
    copies = {"42MRKX_old.SFM": book("MRK", "old"), "42MRKX.BAK": book("MRK", "older")}
    path = project({name: book("MRK", "new"), "BookNames.xml": "<names/>", **copies}, **settings)
    assert used_verses(path) == {"MRK 1:1": "new"}
    assert reported(path) == {}
    assert {Path(passed["file"]).name for passed in BibleFiles.at(path).passed_over()} == copies.keys()


def test_books_that_were_all_renamed_are_still_read(project):
    assert used_verses(project({"mark.usfm": book("MRK", "a")})) == {"MRK 1:1": "a"}


@pytest.mark.parametrize("copy", ["Copy of MRK.usfm", "MRK (1).usfm", "MRK_old.usfm"])
def test_without_settings_a_copy_yields_and_is_named(copy):
    write("p/MRK.usfm", book("MRK", "new"))
    write(f"p/{copy}", book("MRK", "old"))
    cleaned = BibleFiles.at(Path("p")).cleaned(select_books("all"))
    assert [verse.text for verse in cleaned.verses] == ["new"]
    assert [(Path(problem["file"]).name, problem["references"]) for problem in cleaned.problems] == [
        (copy, ["MRK 1:1"])
    ]


@pytest.mark.parametrize("ending", ["X.SFM", None])
@pytest.mark.parametrize("code", ["JUD", "JGD"])
def test_a_wrong_id_replaces_no_book(project, ending, code):
    path = project({"07JDGX.SFM": book(code, "Judges"), "66JUDX.SFM": book("JUD", "Jude")}, FileNamePostPart=ending)
    assert used_verses(path) == {"JDG 1:1": "Judges", "JUD 1:1": "Jude"}
    (problem,) = BibleFiles.at(path).listing().problems
    assert problem["file"].endswith("07JDGX.SFM")
    assert f"\\id says {code}" in problem["reason"]


@pytest.mark.parametrize(
    ("ending", "pattern"),
    [("usfm", book("JUD", "{}")), ("usx", '<usx><book code="JUD"/><chapter number="1"/><verse number="1"/>{}</usx>')],
)
def test_without_settings_a_wrong_id_yields_to_the_file_that_is_named_for_it(ending, pattern):
    write(f"p/dan-JDG.{ending}", pattern.format("Judges"))
    write(f"p/dan-JUD.{ending}", pattern.format("Jude"))
    assert used_verses("p") == {"JDG 1:1": "Judges", "JUD 1:1": "Jude"}
    assert list(reported("p").values()) == [["JDG"]]


def test_a_missing_id_is_taken_from_the_name(project):
    assert used_verses(project({"42MRKX.SFM": r"\c 1 \v 1 a"})) == {"MRK 1:1": "a"}


def test_books_that_are_not_used_may_be_broken(project):
    files = {"01GENX.SFM": b"\\id GEN \xff", "42MRKX.SFM": book("MRK", "a"), "94XXAX.SFM": b"\\id XXA \xff"}
    path = project(files, Encoding=65001)
    assert used_verses(path, select_books("NT")) == {"MRK 1:1": "a"}
    assert reported(path, select_books("NT")) == {UNREADABLE_BOOK: ["XXA"]}
    with pytest.raises(UserError, match=r"01GENX\.SFM, line 1.*<Encoding>"):
        used_verses(path)


@pytest.mark.parametrize(("code_page", "encoding"), [(1252, "cp1252"), (850, "cp850"), (65001, "utf-8")])
def test_the_projects_encoding_comes_before_a_given_one(project, code_page, encoding):
    path = project({"42MRKX.SFM": book("MRK", "père").encode(encoding)}, Encoding=code_page)
    assert used_verses(path, encoding="koi8-r") == {"MRK 1:1": "père"}


def test_one_book_of_a_project_is_read_by_its_settings():
    write_project("p", {"42MRKX.PTW": book("MRK", "père").encode("cp1252")}, Encoding=1252, FileNamePostPart="X.PTW")
    files = BibleFiles.at(Path("p/42MRKX.PTW"))
    assert [verse.text for verse in files.verses()] == ["père"]
    assert files.inputs() == [Path("p/42MRKX.PTW"), Path("p/Settings.xml")]


@pytest.mark.parametrize("name", ["custom.vrs", "Custom.vrs", "CUSTOM.VRS"])
def test_the_versification_is_brought_to_the_english_one(project, name):
    files = {"39MALX.SFM": book("MAL", r"a \v 19 b", chapter=3, verse=18)}
    assert used_verses(project(files, Versification=1)) == {"MAL 3:18": "a", "MAL 4:1": "b"}
    files[name] = "# à nous\nMAL 3:19\nMAL 3:18 = MAL 3:17 \n".encode("cp1252")
    assert used_verses(project(files, Versification=1)) == {"MAL 3:17": "a", "MAL 4:1": "b"}


def test_a_table_drops_no_text(project):
    table = "EST 1:1-22 = ESG 1:1-22\nDAG 1:1 = DAN 1:1\nMRK 1:3 = MRK 1:1"
    files = {
        "17ESTX.SFM": book("EST", "Esther"),
        "B2DAGX.SFM": book("DAG", "Daniel"),
        "42MRKX.SFM": book("MRK", r"a \v 2 b \v 3 c"),
    }
    path = project({**files, "custom.vrs": table})
    assert used_verses(path) == {"EST 1:1": "Esther", "DAN 1:1": "Daniel", "MRK 1:1": "a c", "MRK 1:2": "b"}
    assert reported(path) == {}


def test_a_missing_table_is_reported(project):
    files = {"19PSAX.SFM": book("PSA", "a", chapter=22)}
    assert list(reported(project(files, Versification=2)).values()) == [["lxx.vrs"]]
    assert used_verses(project(files | {"LXX.vrs": "PSA 22:1 = PSA 23:1"}, Versification=2)) == {"PSA 23:1": "a"}


def test_other_text_in_a_zip_file_of_books_is_named():
    write("p/MRK.usfm", book("MRK", "a"))
    write("p/Luke.docx", "b")
    assert [Path(passed["file"]).name for passed in BibleFiles.at(zipped("p")).passed_over()] == ["Luke.docx"]


def test_two_projects_in_one_zip_file_are_never_mixed():
    write_project("both/wolof", {"42MRKX.SFM": book("MRK", "a")})
    write_project("both/french", {"43LUKX.SFM": book("LUK", "b")})
    with pytest.raises(UserError, match=r"both\.zip holds several projects"):
        used_verses(zipped("both"))
