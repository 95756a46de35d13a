"""The files that a user hands back, as people type them and as spreadsheets save them."""

import shutil
import subprocess
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bibletensor.corpus.tag_names import TagNames, describe_tags
from bibletensor.corpus.tagsets import UD, UNIVERSAL
from bibletensor.errors import UserError
from bibletensor.formats.answers import Answers, read_answers
from bibletensor.formats.rows import read_sheets
from bibletensor.formats.sheets import SHEET_SUFFIXES, Sheet, format_sheet
from bibletensor.formats.tsv import protect, tsv_line, unprotect

WORDS = {"één": ("NUM",), "dat": ("PRON", "SCONJ")}
SENTENCES = [[("De", "DET"), ("zee", None), (".", "PUNCT")], [("Ga", "VERB"), ("!", "PUNCT")]]
AWKWARD_WORDS = [
    *["=ka", "=1+1", "-ne", "+a", "@b", '"q', "'a", "'=c", "''-d", "a'", 'a"b', "a,b", "a;b", "#n/a", "null"],
    *["007", "1e5", "1.50", "1,5", "1/2", "3:16", "2024-01-02", "mar-1", "1may", "50%", "$5", "(3)", "2pm"],
    *["true", "false", "ma55", "שלום", "word", "answer"],
]


def read(content, name="answers.tsv", encoding="utf-8", tagset=UD):
    Path(name).write_bytes(content.encode(encoding))
    answers = read_answers([Path(name)], tagset)
    return answers._replace(words=answers.by_key(str.lower))


def write_workbook(pages):
    workbook = openpyxl.Workbook()
    for title, rows in pages.items():
        page = workbook.create_sheet(title)
        for row in rows:
            page.append(row)
    workbook.save("answers.xlsx")
    return Path("answers.xlsx")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "content",
    [
        "word\ttag\tanswer\nÉén\tDET\tNUM\nzee\tNOUN\t\ndat\tDET\tPRON SCONJ\n",
        'Dutch;;\r\n;;\r\n Answer ;Tag;Word\r\nnumber;DET;één\r\n;;\r\n?;NOUN;zee\r\n"pron; sconj";DET;dat\r\n',
        'word,notes,answer,tag\néén,"a, b\nc",num,DET\nword,notes,answer,tag\ndat,,"Pronoun, or subordinator",X\n',
        "word\tanswer\ne\u0301e\u0301n\tNUM\ndat\tPRON\nzee\nDat\tSCONJ\n",
        "één\tNUM\ndat\tPRON\ndat\tSCONJ\n",
        "# My list, so far\néén\t\tNUM\nzee\t\ndat\tPRON SCONJ\n",
        "één NUM\ndat PRON, SCONJ\n",
        "één,numeral\ndat,PRON/SCONJ",
        "gloss\tPOS\tword\none\tNUM\téén\nthat\tPRON|SCONJ\tdat\n",
        "NUM\téén\nPRON\tdat\nSCONJ\tdat\n",
        "1\téén\tNUM\n2\tdat\tPRON\n3\tdat\tSCONJ\n",
        "één_NUM\ndat_PRON\ndat_SCONJ\n",
    ],
)
def test_sheets_and_word_lists_give_the_same_answers_however_they_are_saved(content, encoding):
    assert read(content, encoding=encoding) == Answers(WORDS, [])


@pytest.mark.parametrize(
    "content",
    [
        "De\tDET\nzee\t_\n.\tPUNCT\n\nGa\tVERB\n!\tPUNCT\n",
        "word\ttag\nDe\tdeterminer\nzee\t\n.\tpunct\n\nGa\tverb\n!\tpunct\n",
        "De_DET zee ._PUNCT\nGa_VERB !_PUNCT\n",
        "\n".join(
            "".join(f"{n}\t{word}\t_\t{tag or '_'}\t_\t_\t_\t_\t_\t_\n" for n, (word, tag) in enumerate(sentence, 1))
            for sentence in SENTENCES
        ),
    ],
)
def test_running_text_stays_in_sentences(content):
    assert read(content) == Answers({}, SENTENCES)


def test_sentences_without_punctuation_are_known_by_their_repeated_words():
    assert len(read("de\tDET\nzee\tNOUN\n\nde\tDET\nman\tNOUN\n").sentences) == 2


def test_a_workbook_is_read_from_whichever_page_has_the_answers():
    notes = [["word", "tag"], ["zee", "VERB"]]
    words = [["Dutch"], [], ["answer", "word"], ["NUM", "één"], [None, "zee"], ["PRON\nSCONJ", "dat"]]
    assert read_answers([write_workbook({"notes": notes, "words": words})], UD) == Answers(WORDS, [])
    assert read_answers([write_workbook({"text": [*SENTENCES[0], [], *SENTENCES[1]]})], UD) == Answers({}, SENTENCES)


def test_a_later_file_replaces_an_answer_and_an_empty_one_does_not():
    Path("first.tsv").write_text("zee\tVERB\nman\tNOUN\n")
    Path("second.tsv").write_text("word\ttag\tanswer\nzee\tADJ\tNOUN\nman\tADJ\t\n")
    assert read_answers([Path("first.tsv"), Path("second.tsv")], UD).words == {"zee": ("NOUN",), "man": ("NOUN",)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Dutch\nword\tanswer\nzee\tNOUN\nman\tNUON\n", r"answers.tsv, row 4: 'NUON', given for 'man', .* ADJ ADP"),
        ("zee\tNOUN\nman\tNOUN VREB\n", "row 2: 'NOUN VREB'"),
        ("De_DET zee_NOUN\nDe_DET man_NN\n", "row 2: 'NN'"),
        ("De\tDET\nzee\tNOUN/VERB\n.\tPUNCT\n\nJa\tINTJ\n", "row 2: .* one tag"),
        ("word\tanswer\n\tNOUN\n", "row 2: .* has no word"),
        ("word\tcount\ttag\tgloss\nzee\t3\tNOUN\tsea\n", "row 1: there is no column 'answer'"),
        ("word\ttag\tshare\nzee\tNOUN\t1.000\n", "may be the model's own"),
        ("", "answers.tsv"),
    ],
)
def test_a_mistake_is_named_with_its_place(content, message):
    with pytest.raises(UserError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("tagset", "written", "tags"),
    [
        (UD, "proper noun", ("PROPN",)),
        (UD, "n., adj.", ("NOUN", "ADJ")),
        (UD, "conjunction", ("CCONJ", "SCONJ")),
        (UD, "CONJ", ("CCONJ",)),
        (UNIVERSAL, "AUX verb sconj", ("VERB", "CONJ")),
        (UNIVERSAL, "PUNCT", (".",)),
        (("N", "V+PRO", ","), "v+pro", ("V+PRO",)),
        (("N", "V+PRO", ","), "noun", None),
    ],
)
def test_tags_are_read_in_the_models_tagset(tagset, written, tags):
    assert TagNames(tagset).parse(written) == tags


@pytest.mark.parametrize("tagset", [UD, UNIVERSAL])
def test_every_tag_is_explained_and_can_be_answered_by_its_name(tagset):
    descriptions = describe_tags(tagset)
    assert sorted(descriptions) == sorted(tagset)
    for tag, description in descriptions.items():
        assert TagNames(tagset).parse(description.name) == (tag,)


@given(st.text("'=-\"1e.mar ", max_size=6))
def test_protection_is_always_undone(text):
    assert unprotect(protect(text)) == text


def test_only_what_a_spreadsheet_would_change_is_protected():
    assert tsv_line(["=cmd", "-ka", "a-b", "'a", "007", "1CO 1:1", 3]) == "'=cmd\t'-ka\ta-b\t'a\t'007\t1CO 1:1\t3\n"


def write_awkward_sheet(suffix):
    rows = [[word, 3, "X", "NOUN VERB", f"{word}; {word}, x"] for word in AWKWARD_WORDS]
    sheet = Sheet("review", ["word", "count", "tag", "answer", "examples"], rows, describe_tags(UD))
    path = Path(f"from-{suffix[1:]}{suffix}")
    path.write_bytes(format_sheet(sheet, suffix))
    return path


@pytest.mark.parametrize("suffix", SHEET_SUFFIXES)
def test_awkward_words_come_back_unchanged(suffix):
    assert read_answers([write_awkward_sheet(suffix)], UD).words == dict.fromkeys(AWKWARD_WORDS, ("NOUN", "VERB"))


def convert_in_libreoffice(paths, target, folder, source=None):
    profile = f"-env:UserInstallation={Path('profile').absolute().as_uri()}"
    reading = [f"--infilter={source}"] if source else []
    command = ["soffice", profile, "--headless", *reading, "--convert-to", target, "--outdir", folder, *map(str, paths)]
    subprocess.run(command, check=True, capture_output=True, timeout=300)
    return sorted(Path(folder).iterdir())


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_awkward_words_survive_a_round_trip_through_libreoffice():
    workbook, *texts = [write_awkward_sheet(suffix) for suffix in (".xlsx", ".tsv", ".csv")]
    # The filters' options are the delimiter, the quotation mark and the encoding (76 is UTF-8, 65535 UTF-16).
    # The last option on reading has dates and booleans detected, as Excel does.
    convert_in_libreoffice([workbook], "xlsx", "saved")
    convert_in_libreoffice(texts[:1], "xlsx", "saved", "CSV:9,34,76,1,,1033,false,true")
    saved = convert_in_libreoffice(texts[1:], "xlsx", "saved", "CSV:44,34,76,1,,1033,false,true")
    as_text = convert_in_libreoffice(saved, "csv:Text - txt - csv (StarCalc):59,34,65535", "text")

    assert len(saved) == len(as_text) == 3
    for path in saved + as_text:
        assert read_answers([path], UD).words == dict.fromkeys(AWKWARD_WORDS, ("NOUN", "VERB")), path
    assert [row.cell(0) for row in read_sheets(saved[-1])["review"][1:6]] == AWKWARD_WORDS[:5]
    page = openpyxl.load_workbook(saved[-1])["review"]
    assert {cell.data_type for cell in page["A"]} == {"s"}
    (choices,) = page.data_validations.dataValidation
    assert choices.formula1 == "tags!$A$2:$A$18"
    assert not choices.showErrorMessage
