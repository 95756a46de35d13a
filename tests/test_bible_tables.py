"""Bibles in spreadsheets and in typed lines."""

import datetime
import re
from pathlib import Path

import openpyxl
import pytest
from bible_files import reported, used_verses, write

from bibletensor import UserError
from bibletensor.corpus.cleaning import OUTSIDE
from bibletensor.corpus.references import book_code, find_book
from bibletensor.formats.readers import OTHER_SHEETS
from bibletensor.formats.verse_tables import OTHER_COLUMNS, SPILT_TEXT, TITLE_ROWS

EXPECTED = {"MRK 1:1": "So, yes.", "MRK 1:2": "No"}
TABLES = {
    "excel": 'My Bible,\n,\nReference,Text\nMark 1:1,"So,\nyes."\n,\nMark 1:2,No\n',
    "typed": "MRK 1:1, So, yes.\nmk 1.2, No\n",
    "typed under a header": "ref,text\nMRK 1:1,So, yes.\nMRK 1:2,No\n",
    "named delimiter": "sep=;\nMRK 1:1;So, yes.\nMRK 1:2;No\n",
    "bars": "Mar|1|1|So, yes.\nMar|1|2|No\n",
    "notes": "id;book;chapter;verse;text;notes\n7;Mark;1;1;So, yes.;see Luke 1:1\n8;Mark;1;2;No;\n",
    "text first": "So, yes.\tMRK 1:1\t\nNo\tMRK 1:2\t\n",
    "book name and number": "Book Name;Book Number;Chapter;Verse;Text\nMark;42;1;1;So, yes.\nMark;42;1;2;No\n",
    "numbers only": "id;b;c;v;t\n41001001;41;1;1;So, yes.\n41001002;41;1;2;No\n",
    "sorted header": "MRK 1:1;So, yes.\nMRK 1:2;No\nref;text\n",
    "any order": "Verse;Text;Chapter;Book\n1;So, yes.;1;Mark\n2;No;1;Mark\n",
    "chapter with verse": "book;ref;text\nMark;1:1;So, yes.\nMark;1:2;No\n",
    "book with chapter": "Mark 1;1;So, yes.\nMark 1;2;No\n",
    "taken for times": "Mark;1:01:00;So, yes.\nMark;01:02;No\n",
    "taken for decimals": "Mark;1.0;1.0;So, yes.\nMark;1.0;2.0;No\n",
    "filled down": "book;chapter;verse;text\nMark;1;1;So, yes.\n;;2;No\n",
    "filled down from above": "book;chapter;verse;text\nMark;;;\n;1;;\n;;1;So, yes.\n;;2;No\n",
    "only the text is headed": ";text;notes\nMRK 1:1;So, yes.;check\nMRK 1:2;No;\n",
    "header again": "ref;text\nMRK 1:1;So, yes.\nref;text\n# checked\nMRK 1:2;No\n",
    "spaces": "The Gospel\nMark 1:1 So, yes.\nChapter 1\nMark 1:2. No\n",
    "a title with numbers": "Draft 1.2 of the Gospel\nMRK 1:1\tSo, yes.\nMRK 1:2\tNo\n",
    "a space for a tab": "MRK 1:1\tSo, yes.\nMRK 1:2 No\n",
    "direction marks": "\u200fMRK 1\u200f:1\tSo, yes.\nMRK ١\u200f:٢\tNo\n",
    "a back translation": "Ref;Wolof;Back translation\nMRK 1:1;So, yes.;Oui\nMRK 1:2;No;Non\n",
    "a translation alone": "Ref;Translation;Notes\nMRK 1:1;So, yes.;check\nMRK 1:2;No;\n",
}


@pytest.mark.parametrize("name", TABLES)
def test_tables_as_people_keep_them(name):
    path = write("a.txt", TABLES[name])
    assert used_verses(path) == EXPECTED
    assert reported(path).keys() <= ({OTHER_COLUMNS} if re.search("notes|back", TABLES[name].lower()) else set())


def test_a_draft_may_start_with_many_bare_references():
    bare = "".join(f"PSA 119:{verse}\n" for verse in range(1, 177))
    assert used_verses(write("a.txt", f"{bare}MRK 1:1\ta\n")) == {"MRK 1:1": "a"}


def test_commas_in_every_typed_verse_are_text():
    assert used_verses(write("a.csv", "MRK 1:1,a, b\nMRK 1:2,c, d, e,\n")) == {"MRK 1:1": "a, b", "MRK 1:2": "c, d, e"}


@pytest.mark.parametrize("delimiter", "\t, ")
def test_a_quotation_that_spans_verses_stays_text(delimiter):
    path = write("a.txt", f'MRK 1:1{delimiter}"Go\nMRK 1:2{delimiter}now"\n')
    assert used_verses(path) == {"MRK 1:1": '"Go', "MRK 1:2": 'now"'}


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("I John", "1JN"),
        ("III John", "3JN"),
        ("2nd Kings", "2KI"),
        ("First Peter", "1PE"),
        ("Isa.", "ISA"),
        ("I Sa", "1SA"),
        ("Philem", "PHM"),
        ("The Gospel of St. Mark", "MRK"),
        ("Revelation of John", "REV"),
        ("II Maccabees", "2MA"),
        ("Jo", None),
        ("Jó", None),
        ("1 Царств", None),
    ],
)
def test_names_of_books(name, code):
    book = find_book(name)
    assert (book and book_code(book)) == code


@pytest.mark.parametrize(
    ("table", "problems"),
    [
        ("Mark 1:1,a\nTobit 1:1,b\n", {OUTSIDE: ["TOB 1:1"]}),
        ("Draft,by Ana\nref,text\nMRK 1:1,a\n", {TITLE_ROWS: ["line 1"]}),
        ("ref,text\n,The start\nMRK 1:1,a\n", {TITLE_ROWS: ["line 2"]}),
        ("NaN,The start of it all\nMRK 1:2,b\n", {TITLE_ROWS: ["line 1"]}),
        ("Mrak 1;1 The start\nMark 1:2 b\n", {TITLE_ROWS: ["line 1"]}),
        ("MRK one,a\nMRK 1:2,b\n", {TITLE_ROWS: ["line 1"]}),
        ("ref,Wolof,text\nMRK 1:1,b,a\n", {OTHER_COLUMNS: ["'Wolof'"]}),
        ("ref\ttext\nMRK 1:1\ta\tb\n", {SPILT_TEXT: ["MRK 1:1"]}),
    ],
)
def test_words_that_may_be_verses_are_reported(table, problems):
    assert reported(write("a.csv", table)) == problems


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("ref,text\nMRK 1;1,a\nMRK 1 2,b\nMRK 1:3,c\nMRK 1:4,d\n", "line 2: 'MRK 1;1' is not"),
        ("Mark,1,2027-01-02,a\nMark,1,3,b\n", "line 1.*has made it a date"),
        ("Mark,1,x,a\nMark,1,2,b\n", "line 1: 'Mark 1 x' is not"),
        ("Mark 1;1 The start\nMark 1:2 b\n", "line 1"),
        ("Mark 1:1 The start\nof it\nMark 1:2 b\n", "line 2: 'of it' is not"),
        ("Mark,n/a,1,a\nMark,1,2,b\n", "line 1: 'Mark n/a 1' is not"),
        ("MRK 1:1,a\n#REF!,b\n", "line 2: '#REF!' is not"),
        ("Titus,3,15,a\nPhilemon,,1,b\n", "line 2: 'Philemon  1' is not"),
        ("ref,notes\nMRK 1:1,check\n", "no column for the verses"),
        ("MRK 1:1,a\n1:2,b\n", "line 2: '1:2' is not"),
        ("MRK 1:1,a\nMarko 1:2,b\n", "line 2: the book 'Marko'.*English name.*MRK LUK"),
        ("Jud 1:1,a\nJud 2:1,b\n", "line 2: 'Jud' is Jude"),
        ("Ref,Wolof,Translation\nMRK 1:1,a,b\n", "'Wolof', 'Translation'.*Head the right one 'text'"),
        ("41001001\tIn the beginning\tchecked\n41001002\tAs it is written\tchecked\n", "Head the right one 'text'"),
        ("7;41;1;1;So\n8;41;1;2;No\n", "several ways.*book;chapter;verse;text"),
        ("1;Mark;41;1;1;So\n2;Mark;41;1;2;No\n", "several ways"),
        ("Marcos;41;1;1;So\nMarcos;41;1;2;No\n", "Head the right one 'text'"),
        ("verset;chapitre;livre;texte\n1;1;Mark;So\n", "head three columns book, chapter and verse"),
        ("Ref,Text,Notes\nMRK 1:1,a,b,check\n", "line 2: MRK 1:1 seems to be cut"),
        ("Ref,Notes,Text\nMRK 1:1,check, Ana,a\n", "line 2: MRK 1:1 seems to be cut"),
        ("Ref,Text,Notes\nMRK 1:1,a, b\n", "line 2: MRK 1:1 seems to be cut"),
        ("Ref,Text,Words\nMRK 1:1,a,1\nMRK 1:2,5,000 men,2\n", "line 3: MRK 1:2 seems to be cut"),
    ],
)
def test_a_table_in_doubt_is_refused(table, message):
    with pytest.raises(UserError, match=rf"a\.csv.*{message}"):
        used_verses(write("a.csv", table))


def test_a_workbook_with_several_sheets():
    sheets = {
        "About": [["A draft"]],
        "Verses": [["book", "ref", "text"], ["Luke", datetime.time(3, 16), "a"], [], [None, "26:5", 153]],
        "Acts": [["chapter", "verse", "text"], [1, 1, "b"], [1.0, 2, "c"]],
        "Durations": [["Matthew", datetime.timedelta(hours=26, minutes=5), "d"]],
    }
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("a.xlsx")
    assert used_verses(Path("a.xlsx")) == {
        "MAT 26:5": "d", "LUK 3:16": "a", "LUK 26:5": "153", "ACT 1:1": "b", "ACT 1:2": "c",
    }  # fmt: skip
    assert reported("a.xlsx") == {OTHER_SHEETS: ["About"]}
