"""USFM as translators type it."""

import pytest
from bible_files import reported, used_verses, write

from bibletensor import UserError
from bibletensor.corpus.references import select_books
from bibletensor.formats.bibles import read_verses
from bibletensor.formats.collector import STRAY_TEXT, UNCLOSED_NOTE, UNREADABLE_BOOK
from bibletensor.formats.usfm import INTRODUCTION, LONG_HEADING, UNKNOWN_MARKER


def mark(body):
    return write("a.usfm", f"\\id MRK\n\\c 1\n\\p\n{body}\n")


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("वह बैठा | फिर रुकी|\n\\q1 और", "वह बैठा | फिर रुकी| और"),
        (r"\wj वह बैठा | फिर रुकी |\wj* और", "वह बैठा | फिर रुकी | और"),
        (r"|Xam |ise //Gamab |ru", "|Xam |ise //Gamab |ru"),
        (r'\w |Xam\w* \w |a|b|lemma="c"\w* \w go|went\w* \nd \+w God|G1\+w*\nd*', "|Xam |a|b go God"),
        ("The |ibeginning|r of |bit|r.", "The beginning of it."),
        (r'\zaln-s |x-lemma="α"\*\w a|x-n="1"\w*\zaln-e\* \qt-s |Jesus\*b\qt-e\*', "a b"),
        (r"a~b // c\\d \| e \\P \\id f", r"a b c\d | e \P \id f"),
        (r"a\f + \fr 1:1 \ft b \+xt c\+xt*\f*, d\x - \xo 1:1 \xt e\x* \rq f\rq*\va 2\va*", "a, d"),
        (r'a \fig Boat|src="b.jpg"\fig*b \esb \p c\esbe \p d', "a b d"),
        (r'\w a|lemma="x" b \w c|lemma="y" \w*d \w e|lemma="z" \add f\add*', "a b cd e f"),
        (r"\pn 甲\pn*\add 乙\add*丙", "甲乙丙"),
        (r"\nd Lord \add is \ndx here\ndx*", "Lord is here"),
        ("a\n\\s5\nb\n\\tr \\tc1-2 c\\tc3 d", "a b c d"),
        (r"a \sp Job\sp* b", "a b"),
        (r"\mine a\mine* \zmine b \P c", "a b c"),
        ("a\n\\q1b\\q2\u00a0c", "a b c"),
    ],
)
def test_markup_goes_and_text_stays(typed, text):
    path = mark(f"\\v 1 {typed}\n\\v 2 Next.")
    assert [verse.text for verse in read_verses(path)] == [text, "Next."]
    assert reported(path) == {}


@pytest.mark.parametrize(
    ("typed", "text", "reason"),
    [
        ("The\\fm † shore,\n\\q1 and wind.", "The † shore, and wind.", UNCLOSED_NOTE),
        (r"Start\f + \fr 1:1 \ft A note. of news.", "Start A note. of news.", UNCLOSED_NOTE),
        (r"Rowed.\fe", "Rowed.", UNCLOSED_NOTE),
        (r"a\f + \ft b\x* c\f + \ft note\f* d", "a b c d", UNCLOSED_NOTE),
        ("a\\f + \\ft b\n\\q1 c\\f* d", "a b c d", UNCLOSED_NOTE),
        ("a\n\\ip b\n\\p c", "a c", INTRODUCTION),
        (r"a \fig b \esb c", "a b c", UNCLOSED_NOTE),
        (r"a wo\rds b", r"a wo\rds b", UNKNOWN_MARKER),
        ("a\n\\s Heading\n\\pp b", "a b", UNKNOWN_MARKER),
        ("a\n\\s Heading\nb", "a", LONG_HEADING),
        ("a\n\\rem\nb", "a", LONG_HEADING),
    ],
)
def test_a_fault_is_reported_and_ends_with_its_verse(typed, text, reason):
    path = mark(f"\\v 1 {typed}\n\\v 2 Next\\f + \\ft note\\f*.")
    assert [verse.text for verse in read_verses(path)] == [text, "Next."]
    assert reported(path) == {reason: ["MRK 1:1"]}


@pytest.mark.parametrize(
    ("typed", "place", "text"),
    [
        (r"\v 4. Dotted", "MRK 1:4", "Dotted"),
        (r"\v 4.Glued", "MRK 1:4", "Glued"),
        (r"\v 4...and", "MRK 1:4", "...and"),
        (r"\v 4) Bracket", "MRK 1:4", "Bracket"),
        (r"\v 4The boat", "MRK 1:4", "The boat"),
        (r"\v 4A boat", "MRK 1:4", "A boat"),
        (r"\v 4y dijo", "MRK 1:4", "y dijo"),
        (r"\v 4and so", "MRK 1:4", "and so"),
        (r"\v 4“Go”", "MRK 1:4", "“Go”"),
        (r"\v 4a part", "MRK 1:4", "part"),
        (r"\v4 12 men", "MRK 1:4", "12 men"),
        (r"\V 4b–5a both", "MRK 1:4-5", "both"),
        ("\\v ٤\u200f-٥ بدء", "MRK 1:4-5", "بدء"),
        ("\\c 2.\n\\v\n4\nApart", "MRK 2:4", "Apart"),
    ],
)
def test_verse_numbers(typed, place, text):
    assert used_verses(mark(typed)) == {place: text}


def test_text_before_a_first_verse_is_reported():
    path = mark("\\v 1 One\n\\c 2\n\\p\nNo number\n\\v 2 Two")
    assert used_verses(path) == {"MRK 1:1": "One", "MRK 2:2": "Two"}
    assert reported(path) == {STRAY_TEXT: ["MRK 2:1"]}


def test_a_fault_stops_only_a_book_that_is_used():
    path = write("a.usfm", r"\id GEN \c 1 \v 1 a \v two b \id mrk \c 1 \v 1 One \id XXA \c 1 \v Song")
    assert used_verses(path, select_books("NT")) == {"MRK 1:1": "One"}
    assert reported(path, select_books("NT")) == {UNREADABLE_BOOK: ["XXA"]}
    with pytest.raises(UserError, match=r"a\.usfm: at or after GEN 1:1, a verse is numbered 'two'"):
        read_verses(path)


def test_verses_need_a_book():
    with pytest.raises(UserError, match=r"a\.usfm.*\\id MRK"):
        read_verses(write("a.usfm", r"\c 1 \v 1 text"))


def test_an_ide_line_gives_the_encoding_unless_the_file_contradicts_it():
    text = "\\id MRK\n\\ide CP-1252\n\\c 1\n\\v 1 père"
    assert used_verses(write("a.usfm", text.encode("cp1252"))) == {"MRK 1:1": "père"}
    with pytest.raises(UserError, match=r"is UTF-8 text, but its \\ide line"):
        used_verses(write("a.usfm", text))
    assert used_verses("a.usfm", encoding="utf-8") == {"MRK 1:1": "père"}
