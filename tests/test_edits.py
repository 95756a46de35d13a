"""Corrected glosses and headwords come back in a sheet, a LIFT or a FLExText, and last."""

import csv
from pathlib import Path

import conllu
import openpyxl
import pytest
from fieldworks_importer import Entry, Project
from lxml import etree

import bibletensor
from bibletensor.commands.export import export_concordance, export_interlinear, export_lexicon
from bibletensor.corpus.edits import EditedGloss, Edits

NEW = "new.safetensors"


@pytest.fixture
def model_file(sample_run):
    return sample_run / "models/nld.safetensors"


@pytest.fixture
def correct(cli, model_file):
    """Hands files to the latest model."""

    def run(*files, status=0):
        model = Path(NEW).rename("old.safetensors") if Path(NEW).exists() else model_file
        return cli("correct", model, *files, "--out", NEW, status=status)

    return run


@pytest.fixture
def lexicon(sample_run):
    """Exports the lexicon with the latest model, and gives its rows by word."""

    def export(out=None, **options):
        exported = export_lexicon(sample_run, "nld", out, model=NEW if Path(NEW).exists() else None, **options)
        return {entry.word: entry for entry in exported.entries}

    return export


def edit_sheet(name, changes, dropped=()):
    """Change cells of a lexicon or review sheet, given by word and column."""
    if name.endswith(".xlsx"):
        workbook = openpyxl.load_workbook(name)
        header, *rows = workbook.worksheets[0].iter_rows()
        for row in rows:
            for title, cell in zip(header, row, strict=True):
                cell.value = changes.get(row[0].value, {}).get(title.value, cell.value)
        workbook.save(name)
        return
    delimiter = "," if name.endswith(".csv") else "\t"
    rows = list(csv.DictReader(Path(name).read_text(encoding="utf-8-sig").splitlines(), delimiter=delimiter))
    with Path(name).open("w", encoding="utf-8", newline="") as file:
        titles = [title for title in rows[0] if title not in dropped]
        writer = csv.DictWriter(file, titles, delimiter=delimiter, extrasaction="ignore")
        writer.writeheader()
        writer.writerows(row | changes.get(row["word"], {}) for row in reversed(rows))


def lexeme_of_several(lexicon):
    """Return a headword and another form of its lexeme."""
    return next((entry.headword, word) for word, entry in lexicon().items() if entry.headword.lower() != word)


@pytest.mark.parametrize("name", ["words.tsv", "words.csv", "words.xlsx"])
def test_edits_in_a_sheet_are_in_every_later_export(cli, sample_run, lexicon, correct, name):
    before = lexicon(name)
    edit_sheet(name, {"zee": {"gloss": "ocean", "answer": "NOUN"}, "maakte": {"headword": "mak-"}})
    assert "new gloss: 1." in correct(name).out

    after = lexicon("after.lift")
    assert (after["zee"].glosses, after["zee"].checked) == (["ocean"], ("tag", "gloss"))
    assert (after["maakte"].headword, after["maakte"].checked) == ("mak-", ("headword",))
    assert {word for word, entry in after.items() if entry.checked} == {"zee", "maakte"}
    assert {word for word, entry in after.items() if entry.glosses != before[word].glosses} == {"zee"}

    project = Project()
    project.import_lexicon("after.lift")
    assert project.entry("maakte").form == "mak"
    sense = project.entry("zee").senses[0]
    assert (sense["gloss"], sense["fields"]["sense checked"]) == ("ocean", "tag, gloss")

    Path("story.txt").write_text("God maakte de zee.\n")
    for options in (["--text", "story.txt"], []):
        sentences = conllu.parse(cli("export", sample_run, "interlinear", "nld", "--model", NEW, *options).out)
        tokens = [token for sentence in sentences for token in sentence]
        assert {token["misc"]["Gloss"] for token in tokens if token["form"] == "zee"} == {"ocean"}
        assert {token["lemma"] for token in tokens if token["form"] == "maakte"} == {"mak-"}
    assert conllu.parse(cli("tag", NEW, "story.txt").out)[0][1]["lemma"] == "mak-"
    renderings = export_concordance(sample_run, "nld", "ocean", model=NEW).occurrences
    assert {found.word.form for found in renderings} == {"zee"}


@pytest.mark.parametrize("name", ["words.tsv", "words.xlsx", "words.lift", "text.flextext"])
def test_an_export_that_nobody_changed_teaches_nothing(sample_run, correct, name):
    (export_interlinear if name.startswith("text") else export_lexicon)(sample_run, "nld", name)
    assert "no answers" in correct(name, status=1).err


def test_a_later_round_keeps_earlier_edits_and_a_stale_sheet_undoes_none(lexicon, correct):
    lexicon("first.tsv")
    lexicon("stale.tsv")
    edit_sheet("first.tsv", {"zee": {"gloss": "ocean"}, "de": {"gloss": ""}})
    edit_sheet("stale.tsv", {"man": {"checked": "Gloss"}})
    correct("first.tsv")
    correct("stale.tsv")
    after = lexicon()
    assert [after[word].glosses[:1] for word in ("zee", "de", "man")] == [["ocean"], [], ["man"]]
    assert {word for word, entry in after.items() if entry.checked} == {"zee", "de", "man"}
    assert lexicon(gloss="deu")["zee"].glosses != ["ocean"]


def test_the_latest_sheet_carries_all_edits_to_another_model(model_file, lexicon, correct):
    Path("mine.tsv").write_text("word\tgloss\theadword\nZee\tocean\t\nfietsen\tbicycles\tfiets\n")
    correct("mine.tsv")
    assert lexicon("latest.tsv")["fietsen"].frequency == 0
    carried = bibletensor.correct(bibletensor.load(model_file), "latest.tsv").edits
    assert carried.gloss("zee", "en") == "ocean"
    assert carried.headwords == bibletensor.load(NEW).edits.headwords == {"fietsen": "fiets", "fiets": "fiets"}


def test_a_headword_that_is_changed_in_its_own_row_takes_its_forms_along(lexicon, correct):
    head, form = lexeme_of_several(lexicon)
    lexicon("words.tsv")
    edit_sheet("words.tsv", {head.lower(): {"headword": form}})
    correct("words.tsv")
    assert lexicon()[head.lower()].headword == lexicon()[form].headword == form


def test_guesses_in_a_sheet_without_its_codes_are_not_taken_for_edits(lexicon, correct):
    lexicon("words.tsv")
    edit_sheet("words.tsv", {"zee": {"gloss": "ocean", "answer": "NOUN"}}, dropped=["exported"])
    assert "without a code" in correct("words.tsv").err
    assert bibletensor.load(NEW).edits == Edits()


def test_guesses_whose_codes_were_cleared_are_not_taken_for_edits_and_a_changed_tag_is_told(lexicon, correct):
    cleared = {word: {"exported": ""} for word in lexicon("words.tsv")}
    edit_sheet("words.tsv", cleared | {"zee": {"gloss": "ocean"}, "man": {"tag": "INTJ"}})
    told = correct("words.tsv").err
    assert "without a code" in told
    assert "put it in 'answer'" in told
    assert bibletensor.load(NEW).edits == Edits({}, {"zee": [EditedGloss("ocean", "en")]})


def test_a_sheet_whose_codes_were_left_out_of_a_sort_is_refused(lexicon, correct):
    lexicon("words.tsv")
    codes = {line.split("\t")[0]: line.split("\t")[-1] for line in Path("words.tsv").read_text("utf-8").splitlines()}
    edit_sheet("words.tsv", {"zee": {"exported": codes["man"]}, "man": {"exported": codes["zee"]}})
    assert "another word" in correct("words.tsv", status=1).err


def test_a_damaged_code_is_refused_by_its_row(lexicon, correct):
    lexicon("words.tsv")
    edit_sheet("words.tsv", {"zee": {"exported": "42"}})
    assert ", row " in correct("words.tsv", status=1).err


def test_a_gloss_can_be_corrected_in_a_review_sheet(cli, sample_run, lexicon, correct):
    Path("story.txt").write_text("De zee.\n")
    cli("review", sample_run, "nld", "--text", "story.txt", "--out", "sheet.tsv")
    edit_sheet("sheet.tsv", {"zee": {"gloss": "ocean"}})
    correct("sheet.tsv")
    assert [word for word, entry in lexicon().items() if entry.checked] == ["zee"]
    assert "\tocean\t" in cli("review", sample_run, "nld", "--text", "story.txt", "--model", NEW).out


def test_edits_in_fieldworks_come_back_in_lift(lexicon, correct):
    head, form = lexeme_of_several(lexicon)
    lexicon("sent.lift")
    project = Project()
    project.import_lexicon("sent.lift")
    project.entry("zee").senses[0]["gloss"] = "océan"
    project.entry("water").senses[0]["category"] = "Intransitive verb"
    project.entry("licht").senses[0]["category"] = "Ideophone"
    project.entry("man").allomorphs.append("mannetje")
    project.entry("hemel").form = "hemelen"
    project.entry(head).allomorphs.remove(form)
    own_sense = {"category": "Noun", "gloss": "bicycle", "fields": {}}
    project.entries.append(Entry("1", "fiets", "stem", ["fietsen"], {}, [own_sense], None))
    project.entries.append(Entry("2", "en", "suffix", [], {}, [own_sense | {"gloss": "PL"}], None))
    project.export_lexicon("back.lift")
    assert "Ideophone" in correct("back.lift").err

    after = lexicon("again.lift")
    assert (after["zee"].glosses, after["zee"].checked) == (["océan"], ("gloss",))
    assert after["water"].answer[0] == "VERB"
    assert [after[word].headword for word in ("mannetje", "hemel", form)] == [after["man"].headword, "hemelen", form]
    assert (after["fietsen"].headword, after["fietsen"].glosses) == ("fiets", ["bicycle"])
    assert after["en"].checked == after["licht"].checked == ()
    again = Project()
    again.import_lexicon("again.lift")
    assert again.entry("hemelen").guid == project.entry("hemelen").guid


def test_marks_that_fieldworks_strips_are_no_edit(lexicon, correct):
    Path("mine.tsv").write_text("word\theadword\nmaakte\t-maak\n")
    correct("mine.tsv")
    lexicon("sent.lift")
    project = Project()
    project.import_lexicon("sent.lift")
    project.entry("zee").senses[0]["fields"]["sense checked"] = "gloss"
    project.export_lexicon("back.lift")
    correct("back.lift")
    assert (lexicon()["maakte"].headword, lexicon()["zee"].checked) == ("-maak", ("gloss",))


FROM_FIELDWORKS = """<document version="2"><interlinear-text><paragraphs><paragraph><phrases><phrase><words>
<word guid="1"><item type="txt" lang="nl">De</item><item type="gls" lang="en">a</item>
  <morphemes analysisStatus="guess"><morph><item type="txt" lang="nl">de</item></morph></morphemes></word>
<word guid="2"><item type="txt" lang="nl">zeeën</item><item type="gls" lang="en">oceans</item>
  <item type="pos" lang="en">n</item><morphemes><morph type="stem"><item type="cf" lang="nl">zee</item></morph>
  <morph type="suffix"><item type="cf" lang="nl">-en</item></morph></morphemes></word>
<word guid="3"><item type="txt" lang="nl">man</item><item type="gls" lang="en" analysisStatus="guess">boy</item></word>
</words></phrase></phrases></paragraph></paragraphs></interlinear-text></document>"""


def test_only_approved_analyses_are_read_from_a_flextext(correct):
    Path("text.flextext").write_text(FROM_FIELDWORKS, encoding="utf-8")
    correct("text.flextext")
    model = bibletensor.load(NEW)
    assert model.edits == Edits({"zee": "zee", "zeeën": "zee"}, {"zeeën": [EditedGloss("oceans", "en")]})
    assert model.labelled == [[("De", None), ("zeeën", "NOUN"), ("man", None)]]


def test_our_own_flextext_gives_its_changes_even_if_a_program_dropped_the_statuses(sample_run, correct):
    export_interlinear(sample_run, "nld", "text.flextext", verses="GEN 1")
    document = etree.parse("text.flextext")
    etree.strip_attributes(document, "analysisStatus")
    document.xpath("//word[item='zee']/item[@type='gls']")[0].text = "ocean"
    document.write("text.flextext")
    correct("text.flextext")
    assert bibletensor.load(NEW).edits == Edits({}, {"zee": [EditedGloss("ocean", "en")]})


@pytest.mark.parametrize(("content", "message"), [("<lift", "well-formed"), ("<html/>", "<lift>"), ("", "empty")])
def test_a_file_that_is_no_lift_is_refused(correct, content, message):
    Path("words.lift").write_text(content)
    assert message in correct("words.lift", status=1).err


def test_a_gloss_for_one_tag_leaves_the_others_and_a_later_one_for_all_replaces_both():
    edits = Edits({}, {"was": [EditedGloss("was", "en")]})
    edits = edits.followed_by(Edits({}, {"was": [EditedGloss("wax", "en", "NOUN")]}), str.lower)
    assert [edits.gloss("was", "en-GB", tag) for tag in ("NOUN", "AUX")] == ["wax", "was"]
    assert edits.gloss("was", "fr") is None
    assert Edits.from_stored(edits.to_stored()) == edits
    assert edits.followed_by(Edits({}, {"was": [EditedGloss("be")]}), str.lower).glosses == {"was": [EditedGloss("be")]}


def test_a_change_of_headword_can_be_undone():
    edits = Edits().followed_by(Edits({"ging": "gaan", "gaat": "gaan"}), str.lower)
    assert edits.followed_by(Edits({"gaan": "ging"}), str.lower).headwords == dict.fromkeys(edits.headwords, "ging")
