"""An interlinear of a user's own text, and the concordance."""

import csv
from collections import Counter
from pathlib import Path

import conllu
import pytest
from lxml import etree, html

from bibletensor.commands.export import export_concordance, export_interlinear, export_lexicon
from bibletensor.data.discovery import SAMPLE

FLEXTEXT = """<document version="2"><interlinear-text guid="t"><item type="title" lang="en">Story</item><paragraphs>
<paragraph><phrases><phrase guid="p" begin-time-offset="40"><item type="segnum" lang="en">1.1</item><words>
<word guid="1"><item type="txt" lang="nl">De</item></word>
<word guid="2"><item type="txt" lang="nl">zee</item><item type="gls" lang="en">lake</item>
<item type="pos" lang="en">nprop</item></word>
<word><item type="punct" lang="nl">.</item></word></words><item type="gls" lang="en">The lake.</item></phrase>
<phrase><words><word><item type="txt" lang="nl">God maakte de man.</item></word></words></phrase>
<phrase><words/></phrase>
</phrases></paragraph></paragraphs><languages><language lang="nl" vernacular="true"/></languages>
</interlinear-text></document>"""


def table(text):
    return list(csv.DictReader(text.splitlines(), delimiter="\t"))


def test_a_story_gets_the_tags_of_tag_and_the_bibles_glosses(cli, sample_run):
    Path("story.txt").write_text("De man zag de zee. Xyzzy!\n")
    glossed = conllu.parse(cli("export", sample_run, "interlinear", "nld", "--text", "story.txt").out)
    tagged = conllu.parse(cli("tag", sample_run / "models/nld.safetensors", "story.txt").out)

    def columns(sentences):
        return [[(token["form"], token["upos"]) for token in sentence] for sentence in sentences]

    assert columns(glossed) == columns(tagged)
    glosses = [token["misc"].get("Gloss") for sentence in glossed for token in sentence]
    assert glosses == ["the", "man", "saw", "the", "sea", None, None, None]


def test_two_bibles_alone_gloss_a_story():
    Path("story.txt").write_text("De zee.\n")
    bibles = SAMPLE / "bibles"
    export_interlinear(bibles / "nld.txt", out="story.html", gloss=bibles / "eng.txt", text="story.txt")
    assert html.parse("story.html").find(".//section").text_content().split() == ["1", "De", "the", "zee", "sea", "."]


def test_conllu_keeps_its_other_columns(cli, sample_run):
    rows = [
        "# sent_id = a",
        "1-2\tdezee" + "\t_" * 8,
        "1\tde\t_\t_\t_\t_\t2\tdet\t_\t_",
        "2\tzee\t_\t_\t_\t_\t0\troot\t_\t_",
    ]
    Path("story.conllu").write_text("\n".join(rows) + "\n\n")
    (sentence,) = conllu.parse(cli("export", sample_run, "interlinear", "nld", "--text", "story.conllu").out)
    assert [token["deprel"] for token in sentence] == ["_", "det", "root"]
    assert sentence[2]["misc"]["Gloss"] == "sea"


def test_a_flextext_keeps_all_that_it_had_and_gains_guesses_for_the_rest(sample_run):
    Path("story.flextext").write_text(FLEXTEXT)
    first, second = export_interlinear(sample_run, "nld", "glossed.flextext", text="story.flextext").verses
    assert (first.reference, first.text, first.translation) == ("1.1", "De zee.", "The lake.")
    assert [(word.gloss, word.checked) for word in first.words[:2]] == [("the", ()), ("lake", ("tag", "gloss"))]
    assert first.words[1].tag == "PROPN"
    assert [word.form for word in second.words] == ["God", "maakte", "de", "man", "."]

    document = etree.parse("glossed.flextext")
    assert document.xpath("//@guid") == ["t", "p", "2"]
    assert document.xpath("//@begin-time-offset") == ["40"]
    assert document.xpath("//word[not(morphemes/@analysisStatus='guess')]/item[@type='gls']/text()") == ["lake"]
    assert document.xpath("//word/item[@type='gls']/text()") == ["the", "lake", "God", "made", "the", "man"]
    assert document.xpath("//language/@lang") == ["nl", "en"]

    export_interlinear(sample_run, "nld", "twice.flextext", text="glossed.flextext")
    assert Counter(etree.parse("twice.flextext").xpath("//item/text()")) == Counter(document.xpath("//item/text()"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("interlinear nld --text empty.txt", "empty"),
        ("interlinear nld --text missing.txt", "missing.txt"),
        ("interlinear nld --text empty.txt --verses GEN", "Give one of them"),
        ("lexicon nld --text empty.txt", "does not take --text"),
        ("concordance nld", "a language and a word"),
        ("concordance nld xyzzy", "has 'xyzzy'"),
    ],
)
def test_a_mistake_is_explained(cli, sample_run, arguments, message):
    Path("empty.txt").write_text("\n")
    assert message in cli("export", sample_run, *arguments.split(), status=1).err


def test_a_concordance_has_every_token_of_a_lexeme_by_any_of_its_forms(cli, sample_run):
    lexeme = next(lexeme for lexeme in export_lexicon(sample_run, "nld").lexemes if len(lexeme.forms) > 1)
    rows = table(cli("export", sample_run, "concordance", "nld", lexeme.forms[-1].word.upper()).out)
    rows = [row for row in rows if row["headword"] == lexeme.headword]
    assert Counter(row["word"].lower() for row in rows) == {form.word: form.frequency for form in lexeme.forms}
    verses = dict(line.split("\t") for line in cli("verses", SAMPLE / "bibles/nld.txt").out.splitlines())
    assert all(row["example"].replace(f"[{row['word']}]", row["word"]) == verses[row["reference"]] for row in rows)


def test_a_concordance_of_a_term_has_every_verse_whose_translation_has_it(cli, sample_run):
    bibles = SAMPLE / "bibles"
    rows = table(cli("export", bibles / "nld.txt", "concordance", "sea", "--gloss", bibles / "eng.txt").out)
    assert rows[0]["word"] == "zee"
    verses = export_interlinear(sample_run, "nld").verses
    with_term = {verse.reference for verse in verses if "sea" in verse.translation.replace(".", " ").split()}
    assert with_term <= {row["reference"] for row in rows}
    export_concordance(sample_run, "nld", "sea", "sea.html")
    assert len(html.parse("sea.html").getroot().find_class("verse")) == len(rows)
