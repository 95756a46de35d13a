"""What `correct` says, and the whole loop in a user's own tags."""

import csv
from collections import defaultdict
from pathlib import Path

import conllu
import openpyxl
import pytest

import bibletensor

STORED = Path(__file__).parent / "stored"


@pytest.fixture
def model_file(sample_run):
    return sample_run / "models/nld.safetensors"


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_the_loop_runs_in_own_tags_and_later_rounds_need_no_option(cli, sample_run, model_file):
    write("words.tsv", "word\tanswer\nvan\tASSOC\n")
    write("tags.tsv", "tag\tupos\tdescription\nASSOC\tADP\tJoins two nouns.\n")
    assert "--own-tags" in cli("correct", model_file, "words.tsv", "--out", "own.safetensors", status=1).err
    printed = cli("correct", model_file, "words.tsv", "tags.tsv", "--own-tags", "--out", "own.safetensors").out
    assert "ASSOC (ADP)" in printed

    cli("review", sample_run, "nld", "--model", "own.safetensors", "--words", 5, "--out", "sheet.xlsx")
    workbook = openpyxl.load_workbook("sheet.xlsx")
    words, guide = workbook.worksheets
    assert [cell.value for cell in guide[2]][:3] == ["ASSOC", "adposition", "Joins two nouns."]
    words["E2"] = "assoc"
    workbook.save("sheet.xlsx")
    cli("correct", "own.safetensors", "sheet.xlsx", "--out", "next.safetensors")
    (sentence,) = conllu.parse(cli("tag", "next.safetensors", write("story.txt", f"zee van {words['A2'].value}")).out)
    assert [(token["upos"], token["xpos"]) for token in sentence] == [("NOUN", "NOUN"), *[("ADP", "ASSOC")] * 2]


def test_likely_slips_are_pointed_out(cli, model_file):
    write("words.tsv", "word\tanswer\nvan\tASSOC\nder\tASSOC\ndes\tASSOC\nom\tASOC\nzee\tNoun\nwel\tFOC\nje\tADV\n")
    notes = cli("correct", model_file, "words.tsv", "--own-tags", "--out", "own.safetensors").err
    assert sorted(line.split(" are now")[0] for line in notes.splitlines() if "slip" in line) == [
        "'ASOC' and 'ASSOC'",
        "'Noun' and 'NOUN'",
    ]


def test_a_sheet_of_another_language_is_remarked_on(sample_run, model_file, capsys):
    model = bibletensor.load(model_file)
    for words, is_foreign in (("de zee zag God en fiets", False), ("na kwa ya wa ni de", True)):
        bibletensor.correct(model, write("words.tsv", "".join(f"{word}\tNOUN\n" for word in words.split())))
        assert ("another language" in capsys.readouterr().err) == is_foreign


def test_was_is_the_tag_that_the_sheet_showed(cli, sample_run, model_file):
    story = write("story.txt", "Het licht licht. De zag van de water zee goed. Hij het de goed.\n")
    rows = list(csv.DictReader(cli("review", sample_run, "nld", "--text", story).out.splitlines(), delimiter="\t"))
    with Path("sheet.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"answer": "INTJ"} for row in rows)
    printed = [line.split() for line in cli("correct", model_file, "sheet.csv", "--out", "new").out.splitlines()]
    assert {line[0]: line[1] for line in printed if line[2:] == ["INTJ"]} == {row["word"]: row["tag"] for row in rows}


def test_other_words_that_changed_are_shown(cli, model_file):
    model = bibletensor.load(model_file)
    names = {"NOUN": "ADJ", "VERB": "ADV"}
    words = [word for word in model.dictionary.words if word.islower()][::2]
    answers = [f"{word}\t{names.get(tag, tag)}\n" for ((word, tag),) in model.tag([[word] for word in words])]
    write("text.tsv", "token\ttag\n" + "".join(answers))
    (line, *_) = (
        line for line in cli("correct", model_file, "text.tsv", "--out", "new").out.splitlines() if "such" in line
    )
    assert "NOUN to ADJ, such as " in line or "VERB to ADV, such as " in line
    assert set(line.partition("such as ")[2].split(", ")) <= set(model.dictionary.words)


def test_a_classic_model_of_format_2_keeps_its_answers():
    model = bibletensor.load(STORED / "answered_perceptron-2.safetensors")
    assert [tag for _, tag in model.tag(["De", "zee", "zag", "de", "Zee"])] == ["PART", "NOUN", "VERB", "PART", "NOUN"]


def test_a_corrected_model_of_format_2_takes_a_further_round_in_own_tags():
    old = bibletensor.load(STORED / "stacked-corrected-2.safetensors")
    bibletensor.correct(old, write("words.tsv", "word\tanswer\nblorf\tIDEO\n"), own_tags=True).save("new")
    new = bibletensor.load("new")
    assert new.tag(["blorf"]) == [("blorf", "IDEO")]
    assert old.answers
    assert all(new.tag([[word]])[0][0][1] in tags for word, tags in old.answers.items())


def test_a_round_of_function_words_keeps_the_categories_of_a_short_first_round(model_file):
    model = bibletensor.load(model_file)
    words = [word for word in model.dictionary.words if word.islower()]
    by_tag = defaultdict(list)
    for ((word, tag),) in model.tag([[word] for word in words]):
        by_tag[tag].append(word)

    def answer(earlier, **answers):
        lines = [f"{word}\t{tag}\n" for tag, chosen in answers.items() for word in chosen]
        return bibletensor.correct(earlier, write("words.tsv", "word\tanswer\n" + "".join(lines)), own_tags=True)

    first = answer(model, n=by_tag["NOUN"][:3], v=by_tag["VERB"][:3], prt=by_tag["ADP"])
    assert not first.correction.mapping.replaced
    # The tagger takes many rare function words for nouns and verbs.
    second = answer(first, prt=by_tag["NOUN"][3:-3] + by_tag["VERB"][3:-3], pro=by_tag["PRON"], det=by_tag["DET"])
    assert [second.upos_of[tag] for tag in ("n", "v", "prt")] == ["NOUN", "VERB", "ADP"]
