"""What FieldWorks keeps of a LIFT lexicon and of a FLExText."""

from collections import Counter
from pathlib import Path

import pytest
from fieldworks_importer import Project
from lxml import etree

from bibletensor.commands.export import export_interlinear, export_lexicon
from bibletensor.data.discovery import SAMPLE

ENGLISH = SAMPLE / "bibles/eng.txt"


@pytest.fixture
def project():
    return Project()


def test_each_lexeme_arrives_with_its_forms_senses_and_fields(sample_run, project):
    lexicon = export_lexicon(sample_run, "nld", "nld.lift")
    project.import_lexicon("nld.lift")
    arrived = [form for entry in project.entries for form in (entry.form, *entry.allomorphs)]
    assert sorted(arrived) == sorted(entry.spelling for entry in lexicon.entries)
    assert all(project.entry(entry.spelling).form == entry.headword for entry in lexicon.entries)
    assert any(entry.allomorphs for entry in project.entries)
    assert [(sense["category"], sense["gloss"]) for sense in project.entry("zee").senses] == [("Noun", "sea")]
    assert project.entry("God").form == "God"
    assert sum(int(entry.fields["frequency"]) for entry in project.entries) == sum(e.frequency for e in lexicon.entries)
    assert {entry.fields["checked"] for entry in project.entries} == {"no"}
    assert project.lost_fields == set()
    assert project.made_up_categories <= {"Auxiliary verb"}
    assert max(Counter(etree.parse("nld.lift").xpath("//@id")).values()) == 1


def test_lift_is_valid(sample_run, shared):
    grammar = etree.RelaxNG(file=str(shared / "schemas/lift-0.13.rng"))
    export_lexicon(sample_run, "nld", "tagged.lift")
    export_lexicon(SAMPLE / "bibles/nld.txt", out="untagged.lift", gloss=ENGLISH)
    grammar.assertValid(etree.parse("tagged.lift"))
    grammar.assertValid(etree.parse("untagged.lift"))


def test_a_word_that_starts_with_a_tone_mark_is_no_affix(project):
    words = [f"-{first}{second}" for first in ("ba", "ko", "du", "mi", "se") for second in ("la", "no", "pe", "ti")]
    Path("qaa.tsv").write_text("".join(f"GEN 1:{number}\tna {word} ye\n" for number, word in enumerate(words, 1)))
    export_lexicon("qaa.tsv", out="tones.lift", gloss=ENGLISH)
    project.import_lexicon("tones.lift")
    assert {entry.morph_type for entry in project.entries} == {"stem"}
    assert "-bala" in project.entry("bala").note


def test_a_text_arrives_with_references_glosses_and_tags_and_nothing_is_approved(sample_run, project):
    interlinear = export_interlinear(sample_run, "nld", "nld.flextext")
    project.import_text("nld.flextext")
    for verse, segment in zip(interlinear.verses, project.segments, strict=True):
        assert (segment.reference, segment.translation or "") == (verse.reference, verse.translation)
        (note,) = segment.notes
        assert "guessed" in note
        assert all(f"{word.form} ‘{word.gloss}’ {word.tag}" in note for word in verse.words if word.gloss)
        assert all(analysis is None for _, analysis in segment.tokens)
    assert [analysis.gloss for analysis in project.wordforms["zee"]] == ["sea"]
    assert not any(analysis.is_approved for analyses in project.wordforms.values() for analysis in analyses)
    assert project.made_up_categories == set()


@pytest.mark.parametrize(("setting", "tag"), [("wsg:Telu::", "wsg-Telu"), ("nld:::", "nl")])
def test_a_projects_whole_writing_system_is_kept(project, setting, tag):
    Path("mine").mkdir()
    Path("mine/Settings.xml").write_text(f"<ScriptureText><LanguageIsoCode>{setting}</LanguageIsoCode></ScriptureText>")
    Path("mine/GEN.usfm").write_text("\\id GEN\n\\c 1\n\\p\n\\v 1 God maakte de hemel.\n")
    export_lexicon("mine", out="mine.lift", gloss=ENGLISH)
    export_interlinear("mine", out="mine.flextext", gloss=ENGLISH)
    project.import_lexicon("mine.lift")
    project.import_text("mine.flextext")
    assert project.writing_systems == {tag, "en"}


def test_markup_in_a_text_stays_text(sample_run, project):
    Path("story.txt").write_text("De <b>zee</b> & R&D \x07]]>.\n")
    (verse,) = export_interlinear(sample_run, "nld", "story.flextext", text="story.txt").verses
    assert etree.parse("story.flextext").xpath("//word/item[1]/text()") == [word.form for word in verse.words]
