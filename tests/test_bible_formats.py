"""The formats of translators' tools, and the places that `data.bibles` may name."""

import shutil
import zipfile
from pathlib import Path

import pytest

from bibletensor import UserError
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import Verse, select_books
from bibletensor.data.translations import find_bibles
from bibletensor.formats.bibles import BibleFiles, read_verses
from bibletensor.runtime.monitor import Monitor

EXPECTED = [Verse(41001001, "Så var det, ja."), Verse(41001002, 'Han sa "nej".', 2), Verse(41002001, "Slut")]
USFM = r"""\id MRK A title
\h Markus
\ip Before.
\c 1
\s1 Heading
\p \v 1 Så\f + \ft a note\f* \w var|strong="G1"\w*
\s1 Within
\q1 det, ja.
\v 2-3 Han sa \wj "nej"\wj*.
\c 2
\d Title
\s Heading with no paragraph after it
\v 1 Slut
"""
# ruff: noqa: E501
FILES = {
    "a.usfm": USFM,
    "a.usx": '<usx><book code="MRK">A title</book><chapter number="1"/><para style="p"><verse number="1"/>Så<note>no</note> '
    '<char style="w">var</char></para><para style="s1">No</para><para style="q1">det, ja.<verse eid="MRK 1:1"/>no'
    '<verse number="2-3"/>Han sa "nej".</para><chapter number="2"/><para style="p">no<verse number="1a"/>Slut</para></usx>',
    "a.usfx.xml": '<usfx><book id="MRK"><c id="1"/><p><v id="1"/>Så<f>no</f> <w>var</w></p><p sfm="sp">No</p><q>det, ja.<ve/>'
    '<v id="2-3"/>Han sa "nej".</q><d>No<ve/></d><c id="2"/><p><v id="1"/>Slut<ve/>no</p></book></usfx>',
    "a.osis": '<osis xmlns="x"><verse osisID="Mark.1.1">Så<note>no</note> <w>v/ar</w><lb/>det, ja.</verse>no<l><verse sID="2" '
    'osisID="Mark.1.2 Mark.1.3"/>Han</l><title>No</title><l>sa "nej".<verse eID="2"/></l>no<verse osisID="Mark.2.1">Slut</verse></osis>',
    "excel.csv": 'My Bible,\n,\nReference,Text\nMark 1:1,"Så var\ndet, ja."\nMark 1:2-3,"Han sa ""nej""."\n,\nMark 2:1,Slut\n',
    "typed.csv": 'MRK 1:1, Så var det, ja.\nmrk 1.2–3, Han sa "nej".\nMk 2:1, Slut\n',
    "semicolons.csv": 'id;book;chapter;verse;text;notes\n1;Mark;1;1;Så var det, ja.;no\n2;Mark;1;2-3;Han sa "nej".;\n3;Mark;2;1;Slut;\n',
    "reversed.tsv": 'Så var det, ja.\tMRK 1:1\t\nHan sa "nej".\tMRK 1:2-3\t\nSlut\tMRK 2:1\t\n',
}


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


def project(folder, language="wo", versification=4, book=USFM):
    write(f"{folder}/42MRKx.SFM", book)
    settings = f"<Versification>{versification}</Versification><LanguageIsoCode>{language}:::</LanguageIsoCode>"
    return write(f"{folder}/Settings.xml", f"<ScriptureText>{settings}</ScriptureText>").parent


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_verses(name, saved):
    assert read_verses(write(name, saved(FILES[name]))) == EXPECTED


@pytest.mark.parametrize("member", ["a.usfm", "a.usfx.xml"])
def test_a_zip_file(member, monkeypatch):
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"folder/{member}", FILES[member] + "\n" * 2**20)
        archive.writestr("BookNames.xml", "<names/>")
    monkeypatch.setattr("bibletensor.formats.bibles.MOST_MEGABYTES", 1)
    with pytest.raises(UserError, match="limit of 1 MB"):
        read_verses(Path("a.zip"))
    monkeypatch.setattr("bibletensor.formats.bibles.MOST_MEGABYTES", 2)
    assert read_verses(Path("a.zip")) == EXPECTED


def test_what_verses_prints_can_be_read_again(cli):
    out = cli("verses", project("My Project")).out
    assert out.splitlines()[1] == 'MRK 1:2-3\tHan sa "nej".'
    assert read_verses(write("again.txt", out)) == EXPECTED


def test_a_quotation_that_spans_verses_stays_text():
    verses = read_verses(write("a.tsv", 'MRK 1:1\t"Go\nMRK 1:2\tnow"\n'))
    assert verses == [Verse(41001001, '"Go'), Verse(41001002, 'now"')]


def test_ebible_lines_and_ranges():
    write("metadata/vref.txt", "MAT 1:1\nMRK 1:1\nMRK 1:2\nMRK 1:3\nTOB 1:1\n")
    bible = Bible.from_verses(read_verses(write("corpus/abc-x.txt", "\nOne\n<range>\nTwo\n\n")), select_books("all"))
    assert bible.text.sentences() == [["One"], ["Two"]]
    assert (bible.references.tolist(), bible.ends.tolist(), bible.skipped) == (
        [41001001, 41001003],
        [41001002, 41001003],
        {},
    )
    with pytest.raises(UserError, match=r"has 2 lines.*has 5.*keep its empty lines"):
        read_verses(write("corpus/abc-x.txt", "One\nTwo\n"))


def test_a_projects_versification_is_brought_to_the_usual_one():
    def numbers(versification):
        files = BibleFiles.at(project("p", versification=versification, book=r"\id MAL \c 3 \p \v 18 a \v 19 b"))
        return [verse.reference for verse in files.in_usual_numbering()]

    assert numbers(1) == [39003018, 39004001]
    write("p/custom.vrs", "# ours\nMAL 3:19\nMAL 3:18 = MAL 3:17 \n")
    assert numbers(1) == [39003017, 39004001]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.usfm", r"\c 1 \v 1 text", r"\\id MRK"),
        ("a.usfm", USFM.encode("cp1252"), "UTF-8"),
        ("a.usfm", USFM.replace(r"\v 2-3", r"\v two"), "MRK 1"),
        ("a.csv", "MRK 1:1,a\nMarko 1:2,b\n", "line 2: the book 'Marko'"),
        ("a.csv", "MRK 1:1,a\n1:2,b\n", "line 2: '1:2' is not a verse reference"),
        ("a.csv", "ref,Wolof,French\nMRK 1:1,a,b\n", "Head the right one 'text'"),
        ("a.txt", "In the beginning\n\nwas the word\n", "vref.txt"),
        ("a.zip", "not a zip", "damaged"),
        ("a.osis", '<osis><verse osisID="one">a</verse></osis>', "Mark.1.1"),
        ("a.txt", "41001001\t" + "word " * 30_000, "MRK 1:1 is longer than the limit"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_named_with_its_fault(name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_verses(write(name, content))


def test_files_and_folders_in_any_mix():
    project("all/My Project")
    for name in (
        "all/eng-bsb-PSA.usfm",
        "all/eng-bsb-MRK.usfm",
        "all/eng-ult-MRK.usfm",
        "quc/mrk.usfm",
        "quc/job.usfm",
        "dan.csv",
    ):
        write(name, USFM)
    places = ["all", "quc", "dan.csv", project("other"), "dan.csv"]
    found = find_bibles(list(map(Path, places)), Monitor())
    assert {name: len(bible.files) for name, bible in found.items()} == {
        "dan": 1, "eng": 2, "eng-ult-MRK": 1, "quc": 2, "wol": 1, "wol-other": 1,
    }  # fmt: skip


def test_a_new_language_in_a_project_aligns_only_its_own_pairs(cli, data, monkeypatch):
    verses = [line.split("\t") for line in Path("bibles/nld.txt").read_text().splitlines() if line.startswith("41")]
    book = r"\id MRK " + "".join(rf"\c {int(place[2:5])} \p \v {int(place[5:])} {text} " for place, text in verses)
    project("Ana's [new] projét", "af", book=book)
    cli("train", *data, "languages=[ita]")
    before = set(Path("user-cache/links").glob("*.safetensors"))
    shutil.rmtree("runs")
    out = cli("train", data[1], "data.bibles=[bibles, Ana's [new] projét]", "languages=[afr]", "out=run").out
    assert len(set(Path("user-cache/links").glob("*.safetensors")) - before) == 3
    assert "estimate" in out
    assert "# sent_id = MRK_" in cli("export", "run", "bible", "afr").out


def test_no_break_spaces_may_follow_markers():
    assert read_verses(write("a.usfm", USFM.replace(" ", "\xa0"))) == EXPECTED


def test_a_further_column_is_never_taken_into_the_verses():
    with pytest.raises(UserError, match="Head the right one 'text'"):
        read_verses(write("a.txt", "41001001\tIn the beginning\tchecked\n41001002\tAs it is written\tchecked\n"))
