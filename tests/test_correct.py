"""`correct`, and the same answers as `data.labelled`."""

import shutil
from pathlib import Path

import pytest
import torch

import bibletensor
from bibletensor.corpus.answers import Answers
from bibletensor.corpus.text import Text
from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.bibles import read_verses

VERSES = "\n".join(verse.text for verse in read_verses(SAMPLE / "bibles/nld.txt"))


@pytest.fixture
def model_file(sample_run):
    return Path(shutil.copy(sample_run / "models/nld.safetensors", "nld.safetensors"))


@pytest.fixture
def model(model_file, device):
    return bibletensor.load(model_file, device)


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def tags(model, sentence):
    return [tag for _, tag in model.tag(sentence.split())]


def test_a_sheet_goes_out_comes_back_and_is_not_asked_again(cli, sample_run, model_file):
    before = model_file.read_bytes()
    header, first, *rest = cli("review", sample_run, "nld", "--words", "5").out.splitlines()
    cells = first.split("\t")
    cells[header.split("\t").index("answer")] = "INTJ"
    write("sheet.tsv", "\n".join([header, "\t".join(cells), *rest]))
    printed = cli("correct", model_file, "sheet.tsv", "--out", "new.safetensors").out
    assert "1 words and 0 sentences" in printed
    assert any(line.split()[::2] == [cells[0], "INTJ"] for line in printed.splitlines())
    assert model_file.read_bytes() == before
    assert tags(bibletensor.load("new.safetensors"), f"God zag {cells[0].upper()} .")[2] == "INTJ"
    asked = cli("review", sample_run, "nld", "--words", "500", "--model", "new.safetensors").out.splitlines()
    assert cells[0] not in [line.split("\t")[0] for line in asked]


def test_neither_an_input_nor_another_file_is_replaced(cli, model_file):
    before = model_file.read_bytes()
    write("words.tsv", "de\tPART\n")
    for out in (model_file, "words.tsv"):
        assert "as an input" in cli("correct", model_file, "words.tsv", "--out", out, "--overwrite", status=1).err
    assert "--overwrite" in cli("correct", model_file, "words.tsv", "--out", write("mine", "notes"), status=1).err
    assert (model_file.read_bytes(), Path("mine").read_text()) == (before, "notes")


def test_a_sheet_with_no_answers_is_refused(cli, sample_run, model_file):
    cli("review", sample_run, "nld", "--out", "sheet.xlsx")
    assert "column 'answer'" in cli("correct", model_file, "sheet.xlsx", "--out", "new", status=1).err
    assert not Path("new").exists()


def test_context_chooses_among_the_tags_of_an_answer(model):
    corrected = bibletensor.correct(model, write("words.tsv", "blorf\tNOUN VERB\n"))
    assert tags(corrected, "God zag de blorf .")[3] == "NOUN"
    assert tags(corrected, "Hij blorf de zee .")[1] == "VERB"


def test_an_answer_overrules_the_shape_of_a_word(model):
    assert tags(bibletensor.correct(model, write("words.tsv", "&\tCCONJ\n")), "man & vrouw")[1] == "CCONJ"


def test_rounds_add_up_as_if_they_were_one(model):
    first = write("first.tsv", "de\tPART\nzee\tADJ\n")
    second = write("second.txt", "God/PROPN blorft/VERB de zee ./PUNCT\n")
    third = write("third.tsv", "zee\tADV\n")
    bibletensor.correct(model, first, second).save("between.safetensors")
    in_rounds = bibletensor.correct(bibletensor.load("between.safetensors", model.device), third)
    assert in_rounds.answers == {"de": ("PART",), "zee": ("ADV",)}
    assert in_rounds.tag(VERSES) == bibletensor.correct(model, first, second, third).tag(VERSES)
    assert tags(in_rounds, "God blorft de zee .") == ["PROPN", "VERB", "PART", "ADV", "PUNCT"]


def test_a_sentence_that_is_tagged_again_keeps_only_its_later_tags():
    earlier = Answers({}, [[("a", "NOUN"), ("b", "VERB")], [("c", "ADJ")]])
    later = Answers({}, [[("a", "PRON"), ("b", None)], [("c", "ADV")]])
    assert earlier.followed_by(later).sentences == [[("a", None), ("b", "VERB")], *later.sentences]


@pytest.mark.parametrize("as_sentences", [False, True])
@pytest.mark.parametrize("tag", ["NOUN", "VERB", "X"])
def test_answers_of_one_tag_change_no_other_word(model, tag, as_sentences):
    words = [f"{first}{second}ort" for first in "bdfgklm" for second in "aeiou"]
    answers = (
        Answers({}, [[(word, tag) for word in words]]) if as_sentences else Answers(dict.fromkeys(words, (tag,)), [])
    )
    corrected = model.corrected(answers)
    assert corrected.tag(VERSES) == model.tag(VERSES)
    assert tags(corrected, words[0]) == [tag] or as_sentences


def test_data_labelled_gives_the_model_that_correct_gives(cli, model_file):
    write("nld.tsv", "word\tanswer\nde\tPART\nzee\tNOUN ADJ\n")
    cli("correct", model_file, "nld.tsv", "--out", "corrected.safetensors")
    cli("train", "languages=[nld]", "data.labelled=nld.tsv", "out=run")
    trained = bibletensor.load("run/models/nld.safetensors")
    corrected = bibletensor.load("corrected.safetensors")
    text = Text.from_sentences(line.split() for line in VERSES.splitlines())
    assert trained.answers == corrected.answers
    assert torch.allclose(trained.probabilities(text), corrected.probabilities(text), atol=0.02)


def test_a_classic_model_takes_words_but_no_sentences(cli, sample_run):
    source = sample_run / "models/eng.supervised.safetensors"
    cli("correct", source, write("words.tsv", "the\tPART ADV\nsea\tVERB NOUN\n"), "--out", "new.safetensors")
    assert tags(bibletensor.load("new.safetensors"), "The sea .") == ["PART", "NOUN", "PUNCT"]
    refusal = cli("correct", source, write("text.txt", "The/DET sea/NOUN ./PUNCT\n"), "--out", "other", status=1)
    assert "data.labelled" in refusal.err


def test_a_model_of_the_first_format_can_be_corrected():
    stored = bibletensor.load(Path(__file__).parent / "stored/run-1/models/nld.safetensors")
    assert tags(bibletensor.correct(stored, write("words.tsv", "de\tPART\n")), "God zag de zee")[2] == "PART"
