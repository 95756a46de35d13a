"""What cleaning removes from verses, and its account of that."""

import pytest

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.cleaning import EMPTY, OUTSIDE, REPEATED, TYPED_NOTE, clean_verses
from bibletensor.corpus.markup import remove_markup
from bibletensor.corpus.problems import Problem, describe_problem
from bibletensor.corpus.references import ALL_BOOKS, Verse, select_books


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        ("(3:2) ¶ <b>E</b>va &amp; Nod* &#39;", "Eva & Nod '"),
        ('one<br/>two <span class="x">three <J>four</J> five<G1234>six', "one two three four five six"),
        ("one<sup>a</sup> <<<i>two</i>>>", "one a <<two>>"),
        ("aarde*fa* en zee,*f1* God*12*.", "aarde en zee, God."),
        ("aarde*a* en “*zee*” een*twee", "aarde a en “zee” een twee"),
        ("Nod*. / <* a note.>", "Nod."),
    ],
)
def test_markup_goes_and_joins_no_words(typed, text):
    assert remove_markup(typed).text.split() == text.split()


@pytest.mark.parametrize(
    "text", ["<<Goed>>", "<Goed>", "<<I>> <<b>>", "<a>", "<is here>", "<<Ga =ra>>", "<</Xam>>", "&nothing R&D; &para"]
)
def test_quotations_and_ampersands_stay(text):
    assert remove_markup(text).text == text


def test_whatever_is_left_out_is_reported_by_reference():
    verses = [
        Verse(41001001, "old"),
        Verse(41001002, "one"),
        Verse(41001002, "two*fa*"),
        Verse(41001001, "new"),
        Verse(41001003, "- -"),
        Verse(70001001, "Sirach"),
        Verse(1001001, "not asked for"),
    ]
    bible = Bible.from_verses(verses, select_books("NT"))
    assert bible.text.sentences() == [["new"], ["one", "two"]]
    assert bible.skipped == {REPEATED: 1, EMPTY: 1, OUTSIDE: 1}
    assert {problem["reason"]: problem["references"] for problem in bible.problems} == {
        TYPED_NOTE: ["MRK 1:2"],
        REPEATED: ["MRK 1:1"],
        OUTSIDE: ["70 1:1"],
        EMPTY: ["MRK 1:3"],
    }


def test_a_script_in_private_characters_is_text():
    verses = [Verse(41001001, "\ue000\ue001")]
    assert clean_verses(verses, ALL_BOOKS).verses == verses


def test_a_bridge_ends_before_the_next_verse():
    cleaned = clean_verses([Verse(41001003, "c"), Verse(41001001, "a", 4)], ALL_BOOKS)
    assert cleaned.verses == [Verse(41001001, "a", 2), Verse(41001003, "c")]


def test_a_space_after_every_chinese_character_is_closed_up():
    text = "起初神创造天地。"
    assert clean_verses([Verse(1001001, " ".join(text))], ALL_BOOKS).verses[0].text == "起初神创造天地 。"
    assert clean_verses([Verse(1001001, "起初 神 创造 天地")], ALL_BOOKS).verses[0].text == "起初 神 创造 天地"


def test_a_long_list_of_references_is_cut_short():
    problem = Problem(reason=EMPTY, file="a.usfm", references=["MRK 1:1", "MRK 1:2", "MRK 1:3"])
    assert describe_problem(problem, 2) == "a.usfm: empty verses (3): MRK 1:1, MRK 1:2 and 1 more"
