"""The lexicon and the interlinear."""

import csv
from collections import Counter
from pathlib import Path

import conllu
import pytest
from lxml import etree, html

import bibletensor
from bibletensor.commands.export import export_lexicon
from bibletensor.corpus.answers import Answers, OwnTag
from bibletensor.corpus.references import format_reference
from bibletensor.corpus.verse_ranges import parse_ranges
from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.answers import read_answers
from bibletensor.formats.categories import category_of

DUTCH = SAMPLE / "bibles/nld.txt"
ENGLISH = SAMPLE / "bibles/eng.txt"
ANSWERS = {"zee": ("VERB", "NOUN"), "fiets": ("NOUN",)}


def table(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


@pytest.fixture
def model(sample_run):
    return bibletensor.load(sample_run / "models/nld.safetensors")


def test_the_lexicon_counts_the_tagged_bible_and_glosses_each_word(cli, sample_run):
    verses = conllu.parse(cli("export", sample_run, "bible", "nld").out)
    tokens = [token for verse in verses for token in verse if token["form"].isalpha()]
    rows = table(cli("export", sample_run, "lexicon", "nld").out)
    assert {row["word"]: int(row["count"]) for row in rows} == Counter(token["form"].lower() for token in tokens)
    assert all(row["word"] in row["example"].lower() for row in rows)
    lexicon = {row["word"]: row for row in rows}
    assert [lexicon["zee"][column] for column in ("tag", "checked", "answer", "gloss")] == ["NOUN", "no", "", "sea"]
    assert "sea" in lexicon["zee"]["translation"]
    assert lexicon["god"]["gloss"] == "God"


def test_glosses_come_from_the_language_or_the_bible_that_is_asked_for(cli, sample_run):
    for gloss, expected in (("deu", "und"), ("es", "y"), (SAMPLE / "bibles/ita.txt", "e")):
        rows = table(cli("export", sample_run, "lexicon", "nld", "--gloss", gloss).out)
        assert next(row["gloss"] for row in rows if row["word"] == "en").split(", ")[0] == expected


def test_two_bibles_alone_give_glosses_and_a_model_adds_tags(cli, sample_run):
    rows = table(cli("export", DUTCH, "lexicon", "--gloss", ENGLISH).out)
    assert list(rows[0]) == ["word", "count", "gloss", "reference", "example", "translation", "headword", "exported"]
    assert {row["word"]: row["gloss"] for row in rows}["zee"] == "sea"
    (verse,) = conllu.parse(cli("export", DUTCH, "interlinear", "--gloss", ENGLISH, "--verses", "GEN 1:27").out)
    assert [(token["upos"], token["misc"]["Gloss"]) for token in verse[:2]] == [("_", "God"), ("_", "made")]
    tagged = cli("export", DUTCH, "lexicon", "--gloss", ENGLISH, "--model", sample_run / "models/nld.safetensors")
    assert tagged.out == cli("export", sample_run, "lexicon", "nld").out
    assert "--gloss" in cli("export", DUTCH, "lexicon", status=1).err


def test_bibles_that_share_no_verse_are_refused(cli):
    Path("fra.txt").write_text("66001001\tRévélation de Jésus.\n", encoding="utf-8")
    assert "no verse in common" in cli("export", "fra.txt", "lexicon", "--gloss", ENGLISH, status=1).err


def test_a_project_keeps_its_own_numbers_and_gets_the_right_translation(cli):
    Path("project").mkdir()
    settings = "<LanguageIsoCode>nld:::</LanguageIsoCode><Versification>1</Versification>"
    Path("project/Settings.xml").write_text(f"<ScriptureText>{settings}</ScriptureText>")
    Path("project/JON.usfm").write_text("\\id JON\n\\c 2\n\\p\n\\v 1 Een vis kwam.\n\\v 2 Jona bad.\n")
    Path("eng.txt").write_text("32001017\tA fish came.\n32002001\tJonah prayed.\n32002002\tHe said this.\n")
    verses = conllu.parse(cli("export", "project", "interlinear", "--gloss", "eng.txt").out)
    translations = {verse.metadata["sent_id"]: verse.metadata["text_en"] for verse in verses}
    assert translations == {"JON_2:1": "A fish came.", "JON_2:2": "Jonah prayed."}


@pytest.mark.parametrize("name", ["lexicon.tsv", "lexicon.csv", "lexicon.xlsx"])
def test_a_lexicon_shows_what_was_checked_and_hands_back_only_that(cli, sample_run, model, name):
    model.corrected(Answers(ANSWERS, [])).save("answered.safetensors")
    cli("export", sample_run, "lexicon", "nld", "--model", "answered.safetensors", "--out", name)
    assert read_answers([Path(name)], model.tagset).words == ANSWERS
    rows = table(cli("export", sample_run, "lexicon", "nld", "--model", "answered.safetensors").out)
    assert [(row["word"], row["checked"]) for row in rows if row["checked"] != "no"] == [
        ("zee", "tag"),
        ("fiets", "tag"),
    ]


def test_lift_has_a_sense_for_each_answered_tag_and_no_gloss_is_copied_to_another(sample_run, model):
    answers = Answers({"zee": ("NOUN", "INTJ")}, [])
    export_lexicon(sample_run, "nld", "nld.lift", model=model.corrected(answers))
    (entry,) = etree.parse("nld.lift").xpath("/lift/entry[lexical-unit/form[@lang='nl']/text='zee']")
    assert entry.xpath("sense/grammatical-info/@value") == ["Noun", "Interjection"]
    assert [sense.findtext("gloss[@lang='en']/text") for sense in entry.iterfind("sense")] == ["sea", None]
    assert "sea" in entry.findtext("sense/example/translation/form/text")


def test_every_export_writes_a_models_own_tags(cli, sample_run, model):
    model.corrected(Answers({"de": ("ART",)}, [], {"ART": OwnTag("DET", "An article.")})).save("own.safetensors")

    def export(what, *options):
        return cli("export", sample_run, what, "nld", *options, "--model", "own.safetensors").out

    for what in ("bible", "interlinear"):
        tokens = [token for verse in conllu.parse(export(what)) for token in verse if token["form"] == "de"]
        assert {(token["upos"], token["xpos"]) for token in tokens} == {("DET", "ART")}
    assert next(row["tag"] for row in table(export("lexicon")) if row["word"] == "de") == "ART"
    assert {row["tag"] for row in table(export("concordance", "de")) if row["word"] == "de"} == {"ART"}
    assert "de\tDET" in export("dictionary")
    for what, name, shown in [
        ("lexicon", "own.lift", 'value="ART"'),
        ("interlinear", "own.flextext", ">ART<"),
        ("interlinear", "own.html", "An article."),
    ]:
        export(what, "--out", name)
        assert shown in Path(name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("verses", "expected"),
    [
        (["İki kuş kondu.", "Bahçede iki kedi ılık süt içti.", "Ilık rüzgâr esti."], {"iki": 2, "ılık": 2}),
        (["J\u030cana ka.", "Ka ǰana."], {"ǰana": 2}),
        (["Yana da ’ya’ya uku.", "Mun gai da ’ya’ya a kasuwa.", "Ta kira ’ya’ya su ci."], {"’ya’ya": 3}),
    ],
)
def test_a_word_has_one_row_in_a_spelling_of_the_bible(verses, expected):
    lines = [f"GEN 1:{number}\t{verse}\n" for number, verse in enumerate(verses, 1)]
    Path("qaa.tsv").write_text("".join(lines), encoding="utf-8")
    counts = {entry.word: entry.frequency for entry in export_lexicon("qaa.tsv", gloss=ENGLISH).entries}
    assert expected.items() <= counts.items()


def test_the_three_forms_of_an_interlinear_say_the_same(cli, sample_run, model):
    for suffix in ("conllu", "flextext", "html"):
        cli("export", sample_run, "interlinear", "nld", "--verses", "Genesis 1:27", "--out", f"verse.{suffix}")
    forms = ["God", "maakte", "een", "man", "en", "een", "vrouw"]
    glosses = ["God", "made", "a", "man", "and", "a", "woman"]
    tags = [tag for _, tag in model.tag([*forms, "."])][:-1]
    expected = list(zip(forms, glosses, tags, strict=True))
    translation = "God made a man and a woman."

    (verse,) = conllu.parse(Path("verse.conllu").read_text(encoding="utf-8"))
    assert [(token["form"], token["misc"]["Gloss"], token["upos"]) for token in verse[:-1]] == expected
    assert all(0 < float(token["misc"]["Confidence"]) <= 1 for token in verse)
    assert verse.metadata["text_en"] == translation

    document = etree.parse("verse.flextext")
    (phrase,) = document.xpath("/document/interlinear-text/paragraphs/paragraph/phrases/phrase")
    words = [{item.get("type"): item.text for item in word} for word in phrase.find("words")]
    categories = [(form, gloss, category_of(tag)) for form, gloss, tag in expected]
    assert [(word["txt"], word["gls"], word["pos"]) for word in words[:-1]] == categories
    assert words[-1] == {"punct": "."}
    assert phrase.findtext("item[@type='gls']") == translation
    assert set(document.xpath("//item/@lang")) == set(document.xpath("//language/@lang")) == {"nl", "en"}

    page = html.fromstring(Path("verse.html").read_bytes())
    assert [tuple(word.text_content().split()[:3]) for word in page.find_class("words")[0][:-1]] == expected
    assert translation in page.text_content()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("MRK", ["MRK 1:0 MRK 999:999"]),
        ("1 john 2-3", ["1JN 2:0 1JN 3:999"]),
        ("Mark 1:40–2:5; 4", ["MRK 1:40 MRK 2:5", "MRK 4:0 MRK 4:999"]),
        ("MRK 1:9-11, 14, LUK 2", ["MRK 1:9 MRK 1:11", "MRK 1:14 MRK 1:14", "LUK 2:0 LUK 2:999"]),
    ],
)
def test_verses_are_chosen_as_people_cite_them(written, expected):
    ranges = parse_ranges(written)
    assert [f"{format_reference(found.first)} {format_reference(found.last)}" for found in ranges] == expected
