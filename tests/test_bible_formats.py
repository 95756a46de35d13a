"""Every Bible format gives the same verses, however its file is saved, and a bad file gets a message."""

import gzip
import shutil
from pathlib import Path

import pytest
from bible_files import reported, used_verses, write, write_project, zipped

from bibletensor import UserError
from bibletensor.corpus.references import Verse, select_books
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.texts import read_to_tag
from bibletensor.formats.bibles import BibleFiles, read_verses
from bibletensor.formats.collector import FRONT_TEXT, STRAY_TEXT, UNCLOSED_NOTE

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
USX = """<usx><book code="MRK">A title</book><chapter number="1"/>
<para style="p"><verse number="1"/>Så<note>no</note> <char style="w">var</char></para><para style="s1">No</para>
<para style="q1">det, ja.<verse eid="MRK 1:1"/><verse number="2-3"/>Han sa "nej".</para>
<chapter number="2"/><para style="p"><verse number="1a"/>Slut</para></usx>"""
USFX = """<usfx><book id="MRK"><c id="1"/><p><v id="1"/>Så<f>no</f> <w>var</w></p><p sfm="sp">No</p><q>det, ja.<ve/>
<v id="2-3">2-3</v>Han sa "nej".</q><d>No<ve/></d><c id="2"/><p><v id="1">Slut</v><ve/></p></book></usfx>"""
OSIS = """<osis xmlns="x"><verse osisID="Mark.1.1">Så<note>no</note> <w>v/ar</w><lb/>det, ja.</verse>
<l><verse sID="2" osisID="Mark.1.2 Mark.1.3"/>Han</l><title>No</title><l>sa "nej".<verse eID="2"/></l>
<verse osisID="Mark.2.1">Slut</verse></osis>"""
CES = """<cesDoc><cesHeader>No</cesHeader>
<seg id="b.MAR.1.1">Så <i>var</i>
 det, ja.</seg><seg id="MAR.1.2-3">Han sa "nej".</seg><seg id="b.MAR.2.1 2:2">Slut</seg></cesDoc>"""
ZEFANIA = """<?xml version="1.0" encoding="UTF-8"?>
<XMLBIBLE><BIBLEBOOK bnumber="41"><CHAPTER cnumber="1"><CAPTION>No</CAPTION>
<VERS vnumber="1"><NOTE>no</NOTE>Så<BR/><gr>var</gr> det, ja.</VERS><VERS vnumber="2-3">Han sa "nej".</VERS></CHAPTER>
<CHAPTER cnumber="2"><VERS vnumber="1">Slut</VERS></CHAPTER></BIBLEBOOK></XMLBIBLE>"""
FILES = {
    "a.usfm": USFM,
    "usfm.txt": USFM,
    "a.usx": USX,
    "a.usfx.xml": USFX,
    "a.osis": OSIS,
    "ces.xml": CES,
    "zefania.xml": ZEFANIA,
    "a.tsv": 'MRK 1:1\tSå var det, ja.\nMRK 1:2-3\tHan sa "nej".\nMRK 2:1\tSlut\n',
}
SAVED = {
    "plain": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "spaced": lambda text: ("\n" + text.replace("\n", " \n") + "\n\n").encode(),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_verses(name, saved):
    content = SAVED[saved](FILES[name])
    assert read_verses(write(name, content)) == EXPECTED
    assert read_verses(write(f"{name}.gz", gzip.compress(content))) == EXPECTED
    assert reported(name) == {}
    assert [sentence.rows[0] for sentence in read_to_tag(Path(name), Tokeniser())][-1] == ["# sent_id = MRK_2:1"]


@pytest.mark.parametrize("name", sorted(FILES.keys() - {"zefania.xml"}))
def test_a_given_encoding_is_used(name):
    path = write(name, FILES[name].encode("cp1252"))
    assert BibleFiles.at(path, "windows-1252").verses() == EXPECTED
    with pytest.raises(UserError, match=rf"{name}, line \d+: this is not UTF-8.*--encoding"):
        read_verses(path)


def test_the_encoding_that_xml_declares_comes_first():
    path = write("a.xml", ZEFANIA.replace("UTF-8", "ISO-8859-1").encode("latin-1"))
    assert BibleFiles.at(path, "koi8-r").verses() == EXPECTED


@pytest.mark.parametrize("text", ["41001001\tSå, ja\n\n1001002 Nej", '# a: b\n41001001\t"Så, ja"\n01001002\tNej'])
def test_parallel_bible_corpus_lines(text):
    assert read_verses(write("a.txt", text)) == [Verse(41001001, "Så, ja"), Verse(1001002, "Nej")]


@pytest.mark.parametrize("member", ["a.usfm", "a.usfx.xml", "zefania.xml"])
def test_a_zip_file_is_read_up_to_the_limit(member, monkeypatch):
    write(f"a/folder/{member}", FILES[member] + "\n" * 2**20)
    write("a/copyright.htm", "<p/>")
    monkeypatch.setattr("bibletensor.formats.bibles.MOST_MEGABYTES", 1)
    with pytest.raises(UserError, match="limit of 1 MB"):
        read_verses(zipped("a"))
    monkeypatch.setattr("bibletensor.formats.bibles.MOST_MEGABYTES", 2)
    assert read_verses(zipped("a")) == EXPECTED


@pytest.mark.parametrize("name", ["a.xml.gz", "a.txt.gz"])
def test_the_size_limit_counts_unpacked_bytes(name, monkeypatch):
    monkeypatch.setattr("bibletensor.formats.bibles.MOST_MEGABYTES", 1)
    with pytest.raises(UserError, match="limit of 1 MB"):
        read_verses(write(name, gzip.compress((b"41001001\t" + b"a" * 1000 + b"\n") * 2000)))


def test_external_entities_are_not_read():
    other = write("other", "hidden").resolve()
    entity = f'<!DOCTYPE cesDoc [<!ENTITY x SYSTEM "{other.as_uri()}">]>'
    with pytest.raises(UserError, match="not well-formed"):
        read_verses(write("a.xml", entity + '<cesDoc><seg id="b.MAR.1.1">a &x;</seg></cesDoc>'))


@pytest.mark.parametrize(
    ("content", "problems"),
    [
        (USX.replace('<verse number="2-3"/>', 'lost<verse number="2-3"/>'), {STRAY_TEXT: ["MRK 1:1"]}),
        (USX.replace('<verse number="1a"/>', 'lost<verse number="2"/>'), {STRAY_TEXT: ["MRK 2:1"]}),
        (USX.replace("</book>", '</book><para style="p">lost</para>'), {FRONT_TEXT: ["MRK"]}),
        (USFX.replace("<ve/></p></book>", "<ve/>lost</p></book>"), {STRAY_TEXT: ["MRK 2:1"]}),
        (
            USFX.replace("no</f>", "no").replace("</p><p sfm", '<v id="9"/>a</f></p><p sfm'),
            {UNCLOSED_NOTE: ["MRK 1:1"]},
        ),
        (OSIS.replace("</verse>", "</verse>lost", 1), {STRAY_TEXT: ["MRK 1:1"]}),
        (CES.replace("</cesDoc>", "<p>lost</p></cesDoc>"), {STRAY_TEXT: ["MRK 2:1"]}),
        (ZEFANIA.replace("</CHAPTER>", '<VERSE vnumber="4">lost</VERSE></CHAPTER>', 1), {STRAY_TEXT: ["MRK 1:2-3"]}),
    ],
    ids=range(8),
)
def test_text_that_xml_puts_in_no_verse_is_reported(content, problems):
    assert reported(write("a.xml", content)) == problems


def test_ebible_lines_go_from_the_original_numbers_to_the_english_ones():
    write("metadata/vref.txt", "PSA 3:1\nPSA 3:2\nPSA 3:3\nMAL 3:19\nMAT 1:1\nMRK 1:1\nMRK 1:2\nTOB 1:1\n")
    path = write("corpus/abc-x.txt", "Title and one\n<range>\nTwo\nOven\n\nBoth\n<range>\n\n")
    assert used_verses(path) == {"PSA 3:1": "Title and one", "PSA 3:2": "Two", "MAL 4:1": "Oven", "MRK 1:1-2": "Both"}
    assert reported(path) == {}
    assert read_verses(path)[3] == Verse(39003019, "Oven")
    assert Path("metadata/vref.txt").absolute() in BibleFiles.at(path).inputs()
    with pytest.raises(UserError, match=r"has 2 lines.*has 8.*keep its empty lines"):
        read_verses(write(path, "One\nTwo\n"))


def test_a_bible_may_be_in_several_files_of_any_formats():
    files = [write("nld-OT.txt", "01001001\tBegin\n41002001\tAgain\n"), write("nld-N.usx", USX)]
    bible = BibleFiles(Path(), files).read(select_books("all"))
    assert bible.references.tolist() == [1001001, 41001001, 41001002, 41002001]
    assert bible.text.sentences()[-1] == ["Slut"]
    assert [(problem["file"], problem["references"]) for problem in bible.problems] == [("nld-OT.txt", ["MRK 2:1"])]


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ('<language iso639="dnj" id="x">Dan</language>', "dnj"),
        ("<language>GER</language>", "ger"),
        ("<language>Dan</language>", None),
        ("<language>Tok Pisin</language>", None),
        ("<languageCode>gaa</languageCode>", "gaa"),
        ('<osisText xml:lang="pt-BR">', "pt"),
        ('<osisText xml:lang="und">', None),
        ("# language_name: Ga\r\n# closest ISO 639-3:\tgaa\r\n", "gaa"),
        ("# closest_ISO_639-3:\nyes", None),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_header_gives_a_code_and_never_a_name(header, code, encoding):
    files = BibleFiles.at(write("a.xml", header.encode(encoding)))
    assert files.declared_language() == code
    assert not files.is_project


BAD_FILES = [
    ("a.txt", "In the beginning\n\nwas the word\n", "vref.txt"),
    ("a.txt", "# only a header\n", "no verses"),
    ("a.txt", "41001001\ta\nIn the beginning", "line 2"),
    ("a.txt", "41001001\t" + "word " * 30_000, "MRK 1:1 is longer than the limit"),
    ("a.zip", "not a zip", "damaged"),
    ("a.xlsx", "not a workbook", "not an Excel workbook"),
    ("a.ods", "PK", r"Save it as \.xlsx"),
    ("a.osis", '<osis><verse osisID="one">a</verse></osis>', "Mark.1.1"),
    ("a.xml", "", "is empty"),
    ("a.xml", CES[:50], "truncated"),
    ("a.xml", "<html/>", "root <html>"),
    ("a.xml", '<cesDoc>\n<seg id="x">a</seg></cesDoc>', "line 2"),
    ("a.xml", ZEFANIA.replace("2-3", "two"), "after MRK 1:1, a verse is numbered 'two'"),
    ("a.xml", ZEFANIA.replace("UTF-8", "klingon"), "encoding"),
    ("a.xml.gz", gzip.compress(CES.encode(), mtime=0)[:-12], "truncated"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=range(len(BAD_FILES)))
def test_a_bad_file_is_named_with_its_fault(name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_verses(write(name, content))


def test_what_verses_prints_can_be_read_again(cli):
    printed = cli("verses", write("a.usfm", USFM)).out
    assert printed.splitlines()[1] == 'MRK 1:2-3\tHan sa "nej".'
    assert read_verses(write("again.txt", printed)) == EXPECTED


def test_verses_lists_what_is_left_out(cli):
    files = {"42MRKX.SFM": USFM.replace("\\f*", "") + "\\v 2", "42MRKX copy.SFM": USFM}
    lines = cli("verses", write_project("p", files)).err.splitlines()
    assert lines[0].startswith(f"{Path('p/42MRKX copy.SFM')}: not read")
    assert lines[1:] == [
        f"{Path('p/42MRKX.SFM')}: {UNCLOSED_NOTE} (1): MRK 1:1",
        f"{Path('p/42MRKX.SFM')}: empty verses (1): MRK 2:2",
    ]


def test_verses_takes_an_encoding_and_replaces_no_file_unasked(cli):
    command = ("verses", write("a.csv", "MRK 1:1;Début".encode("cp1252")), "--encoding", "cp1252", "--out", "out.tsv")
    assert cli(*command).out == ""
    assert Path("out.tsv").read_text(encoding="utf-8") == "MRK 1:1\tDébut\n"
    assert "--overwrite" in cli(*command, status=1).err


def test_a_new_language_in_a_project_aligns_only_its_own_pairs(cli, data):
    book = r"\id MRK "
    for verse in BibleFiles.at(Path("bibles/nld.txt")).cleaned(select_books("MRK")).verses:
        book += rf"\c {verse.reference // 1000 % 1000} \p \v {verse.reference % 1000} {verse.text} "
    write_project("Ana's [new] projét", {"42MRKX.SFM": book}, LanguageIsoCode="af:::")
    cli("train", *data, "languages=[ita]")
    before = set(Path("user-cache/links").glob("*.safetensors"))
    shutil.rmtree("runs")
    printed = cli("train", data[1], "data.bibles=[bibles, Ana's [new] projét]", "languages=[afr]", "out=run").out
    assert len(set(Path("user-cache/links").glob("*.safetensors")) - before) == 3
    assert "estimate" in printed
    assert "# sent_id = MRK_" in cli("export", "run", "bible", "afr").out
