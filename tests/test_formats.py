import gzip
from pathlib import Path

import pytest

from bibletensor import UserError
from bibletensor.corpus.bible import Bible, clean
from bibletensor.corpus.references import Verse, select_books
from bibletensor.corpus.tagsets import UD, UNIVERSAL
from bibletensor.data.languages import bible_language, leading_code, matching_key
from bibletensor.formats.bibles import BibleFiles, read_verses
from bibletensor.formats.treebanks import read_treebank

BIBLES = {
    "ces.xml": '<cesDoc>\n<seg id="b.MAR.1.1">Så <i>var</i>\n det.</seg><seg id="JOH.3.16 3:17">Ja</seg></cesDoc>',
    "zefania.xml": '<?xml version="1.0"?>\n<XMLBIBLE><BIBLEBOOK bnumber="41"><CHAPTER cnumber="1"><CAPTION>No</CAPTION>'
    '<VERS vnumber="1"><NOTE>no</NOTE>Så<BR/><STYLE>var</STYLE> det.</VERS></CHAPTER></BIBLEBOOK>'
    '<BIBLEBOOK bnumber="43"><CHAPTER cnumber="3"><VERS vnumber="16">Ja</VERS></CHAPTER></BIBLEBOOK></XMLBIBLE>',
    "pbc.txt": "# language_name: Danish\n41001001\tSå var  det.\n\n43003016\tJa",
}
SAVED = {
    "": str.encode,
    "-windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "-spaced": lambda text: ("\n" + text.replace("\n", " \n") + "\n\n").encode(),
}


def row(*columns):
    return "\t".join([*columns, *"_" * (10 - len(columns))]) + "\n"


TREEBANK = (
    "# text = al # 1 000 _\n" + row("1-2", "al") + row("1", "a", "_", "ADP") + row("2", "el", "_", "DET")
    + row("2.1", "gone", "_", "VERB") + row("3", "#", "_", "SYM") + row("4", "1 000", "_", "NUM") + row("5", "_")
    + "\n" + row("1", "Ana", "_", "PROPN")
)  # fmt: skip


def write(name, content):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(name)


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", BIBLES)
def test_bibles_read_the_same_however_saved(name, saved):
    content, expected = SAVED[saved](BIBLES[name]), [Verse(41001001, "Så var det."), Verse(43003016, "Ja")]
    assert read_verses(write(name, content)) == expected
    assert read_verses(write(f"{name}.gz", gzip.compress(content))) == expected


@pytest.mark.parametrize("saved", SAVED)
def test_treebanks_keep_syntactic_words_only(saved):
    path = write("x.conllu", SAVED[saved](TREEBANK))
    treebank = read_treebank([path], UD)
    assert treebank.text.sentences() == [["a", "el", "#", "1 000", "_"], ["Ana"]]
    assert treebank.text.strings(treebank.tags, [*UD, None]) == [["ADP", "DET", "SYM", "NUM", None], ["PROPN"]]
    assert UNIVERSAL[read_treebank([path], UNIVERSAL).tags[-1]] == "NOUN"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", "", "is empty"),
        ("a.txt", "# only a header\n", "no verses"),
        ("a.xml", BIBLES["ces.xml"][:50], "truncated"),
        ("a.xml", "<html/>", "root <html>"),
        ("a.xml", '<cesDoc>\n<seg id="x">a</seg></cesDoc>', "line 2"),
        ("a.xml.gz", gzip.compress(BIBLES["ces.xml"].encode(), mtime=0)[:-12], "truncated"),
        ("a.txt", "41001001\ta\nIn the beginning", "line 2"),
        ("a.txt", BIBLES["pbc.txt"].encode("cp1252"), "UTF-8"),
        ("a.txt", BIBLES["pbc.txt"].encode("utf-16"), "UTF-8"),
        ("a.conllu", "", "no tagged sentences"),
        ("a.conllu", TREEBANK[:-8], "line 10"),
        ("a.conllu", TREEBANK.replace("DET", "DT"), "line 4: the tag 'DT'"),
        ("a.conllu", TREEBANK.replace("\n\n", "\n"), "blank line"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(name, content, message):
    path = write(name, content)
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_treebank([path], UD) if "conllu" in name else read_verses(path)


def test_external_entities_are_not_read(tmp_path):
    secret = write("secret", "hidden").resolve()
    path = write(
        "a.xml",
        f'<!DOCTYPE cesDoc [<!ENTITY x SYSTEM "{secret.as_uri()}">]><cesDoc><seg id="b.MAR.1.1">a &x;</seg></cesDoc>',
    )
    with pytest.raises(UserError, match="not well-formed"):
        read_verses(path)


@pytest.mark.parametrize("name", ["a.xml.gz", "a.txt.gz"])
def test_the_size_limit_counts_unpacked_bytes(name, monkeypatch):
    monkeypatch.setattr("bibletensor.formats.bibles.MOST_MEGABYTES", 1)
    with pytest.raises(UserError, match="limit of 1 MB"):
        read_verses(write(name, gzip.compress((b"41001001\t" + b"a" * 1000 + b"\n") * 2000)))


def test_whatever_is_left_out_of_a_bible_is_counted():
    verses = [(41001001, "old"), (41001002, "one"), (41001002, "two"), (41001001, "new"), (41001003, "- -")]
    verses += [(70001001, "Sirach"), (1001001, "not asked for")]
    bible = Bible.from_verses((Verse(*verse) for verse in verses), select_books("NT"))
    assert bible.text.sentences() == [["new"], ["one", "two"]]
    assert bible.skipped == {"verses whose id comes again": 1, "empty verses": 1, "verses outside the 66 books": 1}


def test_markup_and_typed_notes_are_not_verse_text():
    assert clean("(3:2) ¶ <b>Eva</b> &amp; Nod* <is here> / <* a note.>").split() == ["Eva", "&", "Nod", "<is", "here>"]


@pytest.mark.parametrize(
    ("name", "declared", "code"),
    [
        ("dan.xml.gz", None, "dan"),
        ("tgl-x-bible.txt", None, "tgl"),
        ("ger.xml", None, "deu"),
        ("Basque-NT.xml", "baq", "eus"),
        ("Swahili-NT.xml", "ssw", "swa"),
        ("Dinka-NT.xml", "dik", "dik"),
        ("Uma-NT.xml", "ppk", "ppk"),
        ("K'iche'-NT.xml", None, "quc"),
        ("SF_2009_LUTH1912.xml", "GER", "deu"),
    ],
)
def test_a_bibles_language(name, declared, code):
    assert bible_language(BibleFiles.at(write(name, f'<language iso639="{declared}"/>' if declared else ""))) == code


@pytest.mark.parametrize(
    ("bible", "treebank"),
    [("dan", "da_ddt"), ("pes", "fa_seraji"), ("nob", "no_bokmaal"), ("tgl", "tl_trg"), ("cmn", "zh_gsd")],
)
def test_codes_match_across_conventions(bible, treebank):
    assert matching_key(bible) == matching_key(leading_code(f"{treebank}-ud-train.conllu")) != matching_key("swe")
