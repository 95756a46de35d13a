"""A user's file is read as its ending and its header say, or is refused with the cause. Nothing is lost in silence."""

import csv
import io
import json
import unicodedata
from collections import Counter
from contextlib import suppress
from pathlib import Path

import openpyxl
import pytest
from bible_files import reported, used_verses, write
from hypothesis import given, settings
from hypothesis import strategies as st

from bibletensor import UserError
from bibletensor.corpus.answers import Answers, OwnTag
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.data.bibles import find_bibles
from bibletensor.data.streams import TextReader
from bibletensor.formats.answers import read_answers
from bibletensor.formats.bibles import BibleFiles
from bibletensor.formats.collector import UNKNOWN_MARKER
from bibletensor.formats.tagged import read_tagged
from bibletensor.formats.usfm import JOINED_WORDS

INPUTS = Path(__file__).parent / "inputs"


def file_of(name, content):
    return INPUTS / name if content is None else write(name, content)


def write_workbook(sheets):
    workbook = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save("a.xlsx")
    return Path("a.xlsx")


def sentences_of(path, input_format="auto"):
    return [sentence for batch in TextReader(Tokeniser()).batches(path, input_format) for sentence in batch]


def texts_of(path, input_format="auto"):
    return [sentence.text for sentence in sentences_of(path, input_format)]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("answers-sorted-header.tsv", None, {"de": "DET", "en": "CCONJ", "god": "PROPN", "zee": "NOUN"}),
        ("answers-direction-mark.tsv", None, {"zee": "NOUN", "zag": "VERB"}),
        ("answers-list-with-stop.tsv", None, {"zee": "NOUN", "zag": "VERB", "de": "DET", ".": "PUNCT"}),
        ("last.csv", "a;X;DET\n" * 80 + "word;tag;answer\n", {"a": "DET"}),
        ("marked.tsv", "\u200fWord:\tANSWERS\u200f\nzee\tNOUN\n", {"zee": "NOUN"}),
        ("class.tsv", "word\tclass\tpos\nmtu\t1\tNOUN\n", {"mtu": "NOUN"}),
        ("typed.txt", "dat PRON, SCONJ\n", {"dat": "PRON SCONJ"}),
        ("numbered.tsv", "nr\tword\tanswer\n1\tzee\tNOUN\n1\tzag\tVERB\n", {"zee": "NOUN", "zag": "VERB"}),
        ("half.csv", "Wolof,POS\nzee,NOUN\n", {"zee": "NOUN"}),
        ("gap.tsv", "zee\tNOUN\nzag\tVERB\n\nde\tDET\n", {"zee": "NOUN", "zag": "VERB", "de": "DET"}),
        ("turned.tsv", "NOUN\tzee\nPUNCT\t.\n", {"zee": "NOUN", ".": "PUNCT"}),
        ("glosses.tsv", "word\tgloss\nzee\tsea\n", {}),
    ],
)
def test_every_answer_is_read(name, content, words):
    expected = {word: tuple(tags.split()) for word, tags in words.items()}
    assert read_answers([file_of(name, content)], UD) == Answers(expected, [])


@pytest.mark.parametrize("own_tags", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("answers-translated-header.tsv", None, "no header that names the columns word and answer.*word<TAB>answer"),
        ("answers-no-header.tsv", None, "no header that names the columns word and answer"),
        ("answers-renamed-column.tsv", None, "could hold the tags .'tag', 'my answer'"),
        ("answers-two-columns.tsv", None, "could hold the tags .column 4, column 5"),
        ("answers-unquoted.csv", None, "row 2: 'VERB' is in a cell that has no header"),
        ("answers-spreadsheet-error.tsv", None, r"row 2: '#NAME\?' is a spreadsheet's error"),
        ("three.tsv", "god\tPRON\tPROPN\nzee\tVERB\tNOUN\n", "no header"),
        ("counts.tsv", "god\t6\tPRON\nzee\t3\tVERB\n", "no header"),
        ("half.csv", "woord,tag,antwoord\nzee,X,NOUN\n", "no header.*word,answer"),
        ("foreign.tsv", "Woord\tSoort\nzee\tNOUN\n", "no header.*'Soort' in row 1"),
        ("second.tsv", "word\tanswer\tAna\nzee\tNOUN\t\nzag\t\tverb\n", "'answer', 'Ana'"),
        ("third.tsv", "word\ttag\tanswer\tpos\nzee\tX\t\tNOUN\n", "'answer', 'pos'"),
        ("unnamed.tsv", "word\t\tanswer\nzee\tNOUN\t\n", "column 2, 'answer'"),
        ("gaps.tsv", "zee\tNOUN\n.\tPUNCT\n\nzag\tVERB\nging\tVERB\n", "could be sentences or a list"),
    ],
)
def test_answers_in_doubt_are_refused(name, content, message, own_tags):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        read_answers([file_of(name, content)], UD, own_tags=own_tags)


def test_whatever_is_not_read_of_a_workbook_is_reported(capsys):
    first = [["My words"], ["word", "answer", "Dutch"], ["zee", "NOUN", "la mer"], ["TRUE", "ADJ"]]
    path = write_workbook({"a": first, "b": [["answer", "word"], ["VERB", "zag"]], "c": [["woord", "antwoord"]]})
    assert list(read_answers([path], UD).words) == ["zee", "TRUE", "zag"]
    notes = capsys.readouterr().err
    assert all(part in notes for part in ("titles (1): row 1", "'Dutch'", "(sheet c)", "TRUE in row 4"))


def test_a_sheet_may_have_words_and_sentences_in_any_order():
    rows = ["word\tanswer\tsentence\tposition", "zee\tNOUN\t10\t3", "ja\t\t2\t1", "en\tCCONJ\t\t", "De\t\t10\t1"]
    answers = read_answers([write("a.tsv", "\n".join(rows))], UD)
    assert answers == Answers({"en": ("CCONJ",)}, [[("De", None), ("zee", "NOUN")]])


def test_own_tags_are_read_as_they_are_written_and_only_if_asked_for():
    files = [
        write("tags.csv", "tag,upos,description\nASSOC,adp,links two nouns\nFOC,,\n"),
        write("words.tsv", "wa\tASSOC\nndi\tFOC N\n"),
        write("a.conllu", "1\tya\t_\tADP\tASSOC" + "\t_" * 5 + "\n"),
    ]
    assert read_answers(files, UD, own_tags=True) == Answers(
        {"wa": ("ASSOC",), "ndi": ("FOC", "N")},
        [[("ya", "ASSOC")]],
        {"ASSOC": OwnTag("ADP", "links two nouns"), "FOC": OwnTag()},
    )
    for path in files[:2]:
        with pytest.raises(UserError, match=r"'ASSOC'.*--own-tags"):
            read_answers([path], UD)


def test_real_word_lists_and_sentences(shared):
    listed = read_answers([shared / "malagasy/words-240.tsv"], UD, own_tags=True)
    assert (len(listed.words), listed.sentences) == (
        len((shared / "malagasy/words-240.tsv").read_text().splitlines()) - 1,
        [],
    )
    for name in ("malagasy/sentences.tsv", "bengali/bangla.pos.gz"):
        tagged = read_tagged(shared / name, expected=())
        assert len(read_answers([shared / name], UD, own_tags=True).sentences) == len(tagged) > 100
        assert [sentence.forms for sentence in sentences_of(shared / name)] == [[word for word, _ in s] for s in tagged]


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("text-two-sheets.xlsx", None, "God zag de zee.|De zee was goed.|Het licht kwam op de aarde.|Het werd dag."),
        ("text-short-replies.tsv", None, "Ja.|Nee.|Echt waar?|God zag de zee."),
        ("text-title.csv", None, "God zag de zee.|De zee was goed."),
        (
            "text-line-break.csv",
            None,
            "God zag de zee.|second line|De zee was goed, en het licht kwam.|Het werd dag in Kapernaüm.",
        ),
        ("sorted.csv", "1,Ja.\nid,text\n2,Nee, nooit.\n", "Ja.|Nee, nooit."),
        ("sorted-alone.tsv", "Ja.\t\ntext\tnotes\nNee.\t\n", "Ja.|Nee."),
        ("numbers.tsv", "sentence\ttext\n1\t# 1 is goed.\n", "# 1 is goed."),
        ("english.tsv", "the\tDET\ntext\tNOUN\nword\tNOUN\n", "the text word"),
        ("ids.csv", "story,page,line,text\n1,1,1,Ja.\n1,1,1,Nee.\n", "Ja.|Nee."),
        ("examples.csv", "ref,text\nMRK 1:2,Ja.\nTOB 1:1,Zo.\nMRK 1:2,Nee.\n", "Ja.|Zo.|Nee."),
        ("tokens.csv", "word\nJa\n!\n\nNee\n", "Ja !|Nee"),
    ],
)
def test_a_tables_text_is_the_column_that_its_header_names(name, content, texts):
    assert texts_of(file_of(name, content)) == texts.split("|")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        *((f"text-{name}.txt", None) for name in ("dialogue", "underscores", "slashes", "sermon")),
        ("capitals.txt", "AC/DC TCP/IP A/X\n"),
        ("replies.txt", "Anna\tOK\nPiet\tJA\nAnna\tOK\n"),
        ("times.txt", "At 10:30 we left.\nSo 11:45 it was.\n"),
        ("sermon.tsv", "Wij lezen samen.\nMark 1:1 is het begin.\n"),
        ("count.txt", "1000000 mensen zagen de zee.\n"),
        ("lines.csv", "God zag de zee, en ging.\nJa, zei hij.\n"),
    ],
)
def test_plain_text_is_prose(name, content):
    path = file_of(name, content)
    assert texts_of(path) == [" ".join(line.split()) for line in path.read_text("utf-8").splitlines()]


def test_stories_are_not_passed_over_beside_a_sheet_of_verses():
    path = write_workbook({"a": [["ref", "text"], ["MRK 1:1", "Ja."]], "b": [["text"], ["Nee."]]})
    assert texts_of(path) == ["Ja.", "Nee."]


def test_a_flextext_is_tagged_by_its_own_words():
    words = "".join(f'<word><item type="txt" lang="nl">{word}</item></word>' for word in ("de", "zee kant"))
    phrases = f"<phrases><phrase><words>{words}</words></phrase></phrases>"
    paragraphs = f"<paragraphs><paragraph>{phrases}</paragraph></paragraphs>"
    path = write("a.flextext", f"<document><interlinear-text>{paragraphs}</interlinear-text></document>")
    assert [sentence.forms for sentence in sentences_of(path)] == [["de", "zee kant"]]


def test_a_table_of_one_column_has_whole_lines():
    path = INPUTS / "text-one-column.csv"
    assert texts_of(path) == path.read_text().splitlines()[1:]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("text-ragged.tsv", None, "row 3: 'De zee was goed.' is in a cell that has no header"),
        ("dialogue.tsv", "Anna\tJa.\nPiet\tNee.\n", "no header.*text"),
        ("shouts.tsv", "Anna\tJA\nPiet\tNEE\nAnna\tJA\n", "no header"),
        ("two.csv", "text,text\nJa.,Yes.\n", "could hold the text"),
        ("cut.csv", "id,text,notes\n1,Ja, zei hij.\n", "row 2: the text seems to be cut"),
        ("both.csv", "text,form,category\nJa.,poem,old\n", "both 'text' and 'form'"),
        ("formula.csv", "id,text\n1,#NAME?\n", "row 2: '#NAME"),
        ("mixed.txt", "De_DET zee_NOUN\n" * 60 + "Việt_Nam\n", "row 61: 'Nam'.*--format text"),
    ],
)
def test_a_text_in_doubt_is_refused(name, content, message):
    with pytest.raises(UserError, match=f"{name}.*{message}"):
        texts_of(file_of(name, content))


@pytest.mark.parametrize(
    ("input_format", "content", "texts"),
    [
        ("tagged", "de/lw zee/zn\n", ["de zee"]),
        ("tagged", "de\nzee\n\nja\n", ["de zee", "ja"]),
        ("table", "1\tDe zee.\n2\tJa.\n", ["De zee.", "Ja."]),
        ("bible", "Mark 1:1 De zee. Ja.\n", ["De zee. Ja."]),
    ],
)
def test_the_user_may_say_what_a_file_is(input_format, content, texts):
    assert texts_of(write("a.txt", content), input_format) == texts


def test_prose_that_looks_tagged_is_remarked(capsys):
    assert texts_of(write("a.txt", "de_det zee_noun\n")) == ["de_det zee_noun"]
    assert "look tagged" in capsys.readouterr().err


PIECES = [*"ab ÉЖ中ก", *" \t\n,;|_/\"'#=<>.:!1", "e\u0301", "NOUN", "Mark 1:1", "word", "MRK", "zee", "\\"]
CELLS = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


def letters(text):
    return Counter(filter(str.isalpha, unicodedata.normalize("NFD", text)))


def tagged_letters(path):
    return letters("".join(form for sentence in sentences_of(path) for form in sentence.forms))


@settings(max_examples=100)
@given(st.lists(CELLS, max_size=5).map("\n".join))
def test_each_letter_of_a_text_is_tagged(text):
    with suppress(UserError):
        # Only a file that starts with a tag or a reference and a tab may be anything else than prose.
        path = write("a.txt", f"Er was eens\n{text}" if "NOUN" in text or "\t" in text else text)
        assert tagged_letters(path) == letters(path.read_text("utf-8"))


@settings(max_examples=100)
@given(
    texts=st.lists(CELLS, min_size=1, max_size=4),
    titles=st.permutations(["text", "speaker", "English"]).flatmap(
        lambda t: st.sampled_from([t, ["text"], t[:2] if "text" in t[:2] else t[1:]])
    ),
    header_at=st.integers(0, 4),
    saved_as=st.sampled_from(["a.xlsx", "a.csv", "a.tsv", "typed.csv", "typed.tsv"]),
)
def test_each_letter_of_a_tables_text_is_in_the_output(texts, titles, header_at, saved_as):
    rows = [[text.lstrip("=") if title == "text" else "Ana" for title in titles] for text in texts]
    rows.insert(header_at, titles)
    delimiter = "," if saved_as.endswith(".csv") else "\t"
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows(rows)
    typed = "\n".join(delimiter.join(row).replace("\n", " ") for row in rows)
    content = typed if saved_as.startswith("typed") else saved.getvalue()
    path = write_workbook({"a": rows}) if saved_as == "a.xlsx" else write(saved_as, content)
    with suppress(UserError):
        found = letters("".join(map(str, sentences_of(path)))) if "typed" in saved_as else tagged_letters(path)
        assert not letters("".join(texts)) - found


def test_a_verse_that_may_be_cut_at_a_comma_is_reported():
    assert reported(INPUTS / "bible-cut-by-comma.csv")[
        "verses that may be cut at a ',', as words follow under 'notes'"
    ] == ["MRK 1:1"]


def test_a_projects_own_paragraph_marker_is_reported():
    usx = '<usx><book code="MRK"/><chapter number="1"/><para style="p"><verse number="1"/>a</para>{}</usx>'
    for path in (INPUTS / "bible-own-marker.usfm", write("a.usx", usx.format('<para style="zh">Kop</para>'))):
        assert reported(path) == {UNKNOWN_MARKER: ["MRK 1:1"]}


@pytest.mark.parametrize(
    ("verse", "text", "problems"),
    [
        (r"\wj nets\wj*\f + \ft Or ropes\f*\wj to it\wj*", "nets to it", []),
        (r"nets,\x - \xt Mt 1:1\x*\add to\add* it", "nets, to it", []),
        (r"nets\f + a\f*\wj , to\wj*", "nets, to", []),
        (r"\wj 网\wj*\f + a\f*\wj 到\wj*", "网到", []),
        (r"walk\add ed\add*", "walked", [JOINED_WORDS]),
    ],
)
def test_words_are_not_joined_in_silence_by_a_markers_space(verse, text, problems):
    path = write("a.usfm", f"\\id MRK\n\\c 1\n\\v 1 {verse}")
    assert (used_verses(path), list(reported(path))) == ({"MRK 1:1": text}, problems)


def test_an_unpacked_bundle_is_one_bible_in_its_declared_language():
    assert used_verses(INPUTS / "dbl-folder") == {"MRK 1:1": "De boot voer weg."}
    assert list(find_bibles([INPUTS / "dbl-folder"]).bibles) == ["nld"]


def test_a_project_keeps_its_whole_language_tag():
    files = BibleFiles.at(INPUTS / "script-tag")
    assert (files.declared_language(), files.language_tag()) == ("wsg", "wsg-Telu")


def test_neither_a_sheet_nor_a_taught_sentence_is_scored(cli, sample_run):
    model = sample_run / "models/nld.safetensors"
    assert "--dictionary" in cli("evaluate", model, INPUTS / "answers-sorted-header.tsv", status=1).err
    assert "model's own" in cli("evaluate", model, write("a.tsv", "word\tcount\ttag\nde\t3\tDET\n"), status=1).err
    cli("correct", model, INPUTS / "taught.conllu", "--out", "x")
    assert "was taught all" in cli("evaluate", "x", INPUTS / "taught.conllu", status=1).err
    gold = write("gold.conllu", (INPUTS / "taught.conllu").read_text() + "# text = Ja\n1\tJa\t_\tINTJ" + "\t_" * 6)
    for options in ([], ["--raw"]):
        scores = json.loads(cli("evaluate", "x", gold, "--json", *options).out)
        assert (scores["tokens"], scores["left_out_sentences"]) == (1, 1)
