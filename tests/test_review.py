"""`review`: what it asks, and its sheet."""

import csv
import re
import resource
import subprocess
import sys
from pathlib import Path

import openpyxl
import pytest
import torch

import bibletensor
from bibletensor.commands.questions import choose_sentences, choose_words
from bibletensor.commands.review import review
from bibletensor.corpus.answers import Answers
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.answers import read_answers
from bibletensor.formats.bibles import BibleFiles
from bibletensor.taggers.model import Prediction

ENGLISH = SAMPLE / "bibles/eng.txt"
TNT_MODEL = Path(__file__).parent / "stored/tnt-1.safetensors"


def table(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


@pytest.fixture
def model(sample_run):
    return bibletensor.load(sample_run / "models/nld.safetensors")


def predicted(text, opinions):
    """Give each word a tag with some probability, and the rest to X."""
    probabilities = torch.zeros(len(text.words), len(UD))
    for row, word in zip(probabilities, text.words, strict=True):
        tag, confidence = opinions[word]
        row[UD.index(tag)] = confidence
        row[UD.index("X")] = 1 - confidence
    tags = probabilities.argmax(1)[text.tokens]
    return Prediction(tags, tags, probabilities[text.tokens])


def test_doubted_and_frequent_words_come_first_and_answered_ones_never(model):
    opinions = {"kat": ("NOUN", 0.99), "hond": ("NOUN", 0.6), "mus": ("NOUN", 0.6), "zee": ("NOUN", 0.6)}
    text = Text.from_sentences([["kat", "hond", "zee", "!"]] * 9 + [["mus"]])
    answered = model.corrected(Answers({"Zee": ("NOUN",)}, []))
    chosen = choose_words(answered, text, predicted(text, opinions | {"!": ("PUNCT", 0.6)}), most=9)
    assert [text.words[word] for word in chosen] == ["hond", "kat", "mus"]


def test_a_short_sheet_has_ordinary_nouns_and_verbs_beside_doubted_small_words(model):
    small = {f"p{number}": ("PART", 0.6) for number in range(30)}
    ordinary = {f"{tag}{number}a": (tag, 0.99) for tag in ("NOUN", "VERB") for number in range(300)}
    text = Text.from_sentences([list(small)] * 10 + [list(ordinary)])
    chosen = choose_words(model, text, predicted(text, small | ordinary), most=10)
    assert {(small | ordinary)[text.words[word]][0] for word in chosen} == {"PART", "NOUN", "VERB"}


def test_sentences_are_doubtful_and_unlike_each_other_and_those_taught(model):
    sentences = [[*words, "."] for words in ("aaaaa", "bbbba", "bbbab", "cccca", "ddddd", "bbbba")]
    opinions = {"a": ("NOUN", 0.99), ".": ("PUNCT", 1.0)} | dict.fromkeys("bcd", ("VERB", 0.6))
    text = Text.from_sentences(sentences)
    taught = model.corrected(Answers({}, [[(word, "NOUN") for word in sentences[4]]]))
    chosen = choose_sentences(taught, text, predicted(text, opinions), [], most=9)
    assert chosen[:2] == [1, 3]
    assert sorted(chosen) == [0, 1, 2, 3]


def test_sentences_go_out_and_come_back_in_a_sorted_sheet(sample_run, model):
    sheet = review(sample_run, "nld", "sheet.xlsx", words=3, sentences=2)
    assert len(sheet.rows) > 10
    rows = [[*row[:4], row[2], *row[5:]] for row in sheet.rows]
    with Path("sheet.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([sheet.header, *sorted(rows, key=lambda row: row[0])])
    corrected = bibletensor.correct(model, "sheet.csv")
    assert list(corrected.answers) == sorted(row[0] for row in rows[:3])
    assert sorted(corrected.labelled) == sorted([(row[0], row[4]) for row in rows if row[-2] == n] for n in (1, 2))


def test_a_workbook_that_cannot_be_written_gives_one_message(sample_run):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    review(sample_run, "nld")  # This fills the cache, which could not be written under the limit.
    command = [sys.executable, "-B", "-m", "bibletensor", "review", sample_run, "nld", "--out", "sheet.xlsx"]
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit_files, check=False)
    assert done.returncode == 1
    assert "Cannot make the workbook" in done.stderr
    assert "Traceback" not in done.stderr
    assert not Path("sheet.xlsx").exists()


def test_a_sheet_from_the_bible_has_short_translated_examples(cli, sample_run):
    rows = table(cli("review", sample_run, "nld", "--words", 30).out)
    verses = {format_reference(verse.reference): verse.text for verse in BibleFiles.at(ENGLISH).verses()}
    assert len(rows) == 30
    for row in rows:
        assert row["answer"] == ""
        assert f"[{row['word']}]" in row["examples"].lower()
        reference = re.match(r"\(1\) (\w+ \d+:\d+)", row["translations"])[1]
        assert verses[reference] in row["translations"]


@pytest.mark.parametrize("name", ["story.txt", "story.conllu"])
def test_a_sheet_from_a_text_asks_about_its_words(cli, sample_run, name):
    Path("story.txt").write_text("De fiets viel in de zee.\n")
    Path("story.conllu").write_text(cli("tag", sample_run / "models/nld.safetensors", "story.txt").out)
    rows = {row["word"]: row for row in table(cli("review", sample_run, "nld", "--text", name).out)}
    assert {word: int(row["count"]) for word, row in rows.items()} == {
        "de": 2,
        "fiets": 1,
        "viel": 1,
        "in": 1,
        "zee": 1,
    }
    assert (rows["fiets"]["gloss"], rows["fiets"]["translations"]) == ("", "")
    assert rows["zee"]["examples"].startswith("(1) De fiets viel in de [zee]")
    assert rows["zee"]["gloss"] == "sea"
    assert rows["zee"]["translations"].startswith("(2) ")


def test_a_model_without_confidences_is_asked_about_its_commonest_words(cli, sample_run):
    counts = [int(row["count"]) for row in table(cli("review", sample_run, "nld", "--model", TNT_MODEL).out)]
    assert counts[0] == max(counts)
    assert min(counts[:5]) > counts[-1]


def test_a_workbook_offers_and_explains_the_tags_and_gives_back_the_answers(cli, sample_run, model):
    cli("review", sample_run, "nld", "--words", 5, "--out", "sheet.xlsx")
    assert read_answers([Path("sheet.xlsx")], model.tagset).words == {}
    workbook = openpyxl.load_workbook("sheet.xlsx")
    words, guide = workbook.worksheets
    assert {row[0] for row in guide.iter_rows(min_row=2, max_row=18, values_only=True) if all(row)} == set(model.tagset)
    (choices,) = words.data_validations.dataValidation
    assert (words["E1"].value, str(choices.sqref)) == ("answer", "E2:E6")
    words["E3"] = "noun, helping verb"
    workbook.save("sheet.xlsx")
    assert read_answers([Path("sheet.xlsx")], model.tagset).words == {words["A3"].value: ("NOUN", "AUX")}
    assert "--overwrite" in cli("review", sample_run, "nld", "--out", "sheet.xlsx", status=1).err
