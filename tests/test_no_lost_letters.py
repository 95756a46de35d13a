"""Random verses in many scripts, with all ASCII punctuation, keep every letter in every Bible format."""

import csv
import io
import random
import string
import unicodedata
from pathlib import Path
from xml.sax.saxutils import escape

import openpyxl
import pytest
from bible_files import used_verses, write, write_project, zipped

ALPHABETS = [
    string.ascii_letters, "ɓɗɛŋɔʔǀǁǂǃéñẹ́", "αβγδεάΩ", "абвгджЯ", "աբգդ", "აბგდ", "אבגדשָׁ", "ابتثجٱ", "कखगिीं्", "কখগা",
    "கஙசா", "กขคั้", "ကခဂါ", "ሀለሐመ", "ᎠᎡᎢ", "ᐊᐃᐅ", "ⴰⴱⴳ", "ߊߋߌ", "神说光", "あいカキ", "하나님", "𞤀𞤁𞤢",
]  # fmt: skip
VERSES = 176  # This is the length of the longest psalm.
SEEDS = range(3)


def random_verse(chance, punctuation):
    """Make words with punctuation before, inside and after them. The last one has two marks on either side."""
    alphabet = chance.choice([string.ascii_letters, chance.choice(ALPHABETS)])

    def letters():
        return alphabet[0] * 2 + "".join(chance.choices(alphabet, k=chance.randint(2, 5)))

    def marks():
        return "".join(chance.choices(string.punctuation, k=chance.choice([0, 0, 1, 1, 2])))

    words = [marks() + letters() + marks() + letters() + marks() for _ in range(chance.randint(1, 6))]
    closing = {"<": ">", "(": ")", "[": "]", "{": "}"}.get(punctuation, punctuation)
    return " ".join([*words, punctuation * 2 + letters() + closing * 2])


def letters_of(text):
    return "".join(character for character in text if unicodedata.category(character)[0] in "LM")


def joined(pattern, verses, quote=str):
    return "".join(pattern.format(number=number, text=quote(text)) for number, text in verses.items())


def usfm_book(verses, pattern="\\v {number} {text}\n"):
    # A backslash is the only character that a USFM writer must escape.
    return "\\id PSA\n\\c 119\n\\q1\n" + joined(pattern, verses, lambda text: text.replace("\\", "\\\\"))


def usfm(verses):
    return write("a.usfm", usfm_book(verses))


def usfm_with_styles(verses):
    return write("a.usfm", usfm_book(verses, "\\v {number} \\wj {text}\\wj*\\f + \\ft note\\f*\n\\s Heading\n\\p\n"))


def zipped_project(verses):
    return zipped(write_project("p", {"19PSAX.SFM": usfm_book(verses)}))


def usx(verses):
    body = joined('<verse number="{number}"/>{text}<note>note</note>', verses, escape)
    return write("a.usx", f'<usx><book code="PSA"/><chapter number="119"/><para style="q">{body}</para></usx>')


def usfx(verses):
    body = joined('<v id="{number}"/><w>{text}</w><ve/>', verses, escape)
    return write("a.xml", f'<usfx><book id="PSA"><c id="119"/><q>{body}</q></book></usfx>')


def osis(verses):
    body = joined('<verse osisID="Ps.119.{number}">{text}</verse>', verses, escape)
    return write("a.xml", f"<osis>{body}</osis>")


def ces(verses):
    body = joined('<seg id="b.PSA.119.{number}">{text}</seg>', verses, escape)
    return write("a.xml", f"<cesDoc>{body}</cesDoc>")


def zefania(verses):
    body = joined('<VERS vnumber="{number}">{text}</VERS>', verses, escape)
    chapter = f'<CHAPTER cnumber="119">{body}</CHAPTER>'
    return write("a.xml", f'<XMLBIBLE><BIBLEBOOK bnumber="19">{chapter}</BIBLEBOOK></XMLBIBLE>')


def parallel_bible_corpus(verses):
    return write("a.txt", joined("19119{number:03}\t{text}\n", verses))


def ebible(verses):
    write("vref.txt", joined("PSA 119:{number}\n", verses))
    return write("a.txt", joined("{text}\n", verses))


def typed_lines(verses):
    return write("a.txt", joined("Psalm 119:{number} {text}\n", verses))


def typed_tsv(verses):
    return write("a.tsv", joined("PSA 119:{number}\t{text}\n", verses))


def typed_csv(verses):
    return write("a.csv", "ref,text\n" + joined("PSA 119:{number},{text}\n", verses))


def table_rows(verses):
    return [["book", "chapter", "verse", "text", "notes"], *(["PSA", 119, *verse, "note"] for verse in verses.items())]


def saved_csv(verses):
    file = io.StringIO()
    csv.writer(file).writerows(table_rows(verses))
    return write("a.csv", file.getvalue())


def excel_text(verses):
    file = io.StringIO()
    csv.writer(file, "excel-tab").writerows(table_rows(verses))
    return write("a.txt", file.getvalue().encode("utf-16"))


def workbook(verses):
    book = openpyxl.Workbook()
    for row in table_rows(verses):
        book.active.append(row)
    for cell in book.active["D"]:
        cell.data_type = "s"  # A verse that starts with = is text, not a formula.
    book.save("a.xlsx")
    return Path("a.xlsx")


WRITERS = [
    usfm, usfm_with_styles, zipped_project, usx, usfx, osis, ces, zefania, parallel_bible_corpus, ebible,
    typed_lines, typed_tsv, typed_csv, saved_csv, excel_text, workbook,
]  # fmt: skip


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("writer", WRITERS)
def test_every_letter_is_found_again(writer, seed):
    chance = random.Random(seed)
    marks = string.punctuation
    verses = {number: random_verse(chance, marks[number % len(marks)]) for number in range(1, VERSES + 1)}
    found = {place: letters_of(text) for place, text in used_verses(writer(verses)).items()}
    assert found == {f"PSA 119:{number}": letters_of(text) for number, text in verses.items()}
