import unicodedata
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import Verse
from bibletensor.corpus.tokeniser import Tokeniser, normalise

STEMS = ["".join(letters) for letters in product("abc", "de", "fgh")]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("«Yes,» he said...", "« Yes , » he said ..."),
        ("3,500.25 well-known 'quoted' don't", "3,500.25 well-known ' quoted ' don't"),
        ("हिन्दी में। می\u200cخواهم", "हिन्दी में । می\u200cخواهم"),
        ("kʼakʼ e\u0301te\u0301 so\xadft", "kʼakʼ e\u0301te\u0301 so\xadft"),
    ],
)
def test_tokens(text, tokens):
    assert Tokeniser().tokenise(text) == tokens.split()


@given(st.text("ab'’-1., é\u0301?“。"))
def test_sentences_hold_every_character_once(text):
    for tokeniser in (Tokeniser(("a'",), ("-b", "'b")), Tokeniser(apostrophe_is_letter=True)):
        assert "".join(token for tokens, _ in tokeniser.sentences(text) for token in tokens) == text.replace(" ", "")


def test_ways_of_typing_a_word_are_one_form():
    forms = ["l'été", "l’été", "l\x92été", unicodedata.normalize("NFD", "l'été"), "l'é\xadté\u200e"]
    assert set(map(normalise, forms)) == {"l'été"}


def test_clitics_are_learned_from_their_hosts():
    tokeniser = Tokeniser.learn(f"{stem} l'{stem} {stem}-lo x{stem}-yz" for stem in STEMS)
    assert tokeniser.tokenise("L’ami dis-lo aujourd'hui q-yz") == ["L’", "ami", "dis", "-", "lo", "aujourd'hui", "q-yz"]


def test_an_apostrophe_inside_many_words_is_a_letter():
    tokeniser = Tokeniser.learn(f"k'{stem} {stem}b'al" for stem in STEMS)
    assert tokeniser.tokenise("K'ak' ri ab'.") == ["K'ak'", "ri", "ab'", "."]


@pytest.mark.parametrize(
    "sentences",
    [
        ["He left.", "She stayed!", "Why?"],
        ['"Go!" he said.', '"No."', "J. Smith came."],
        ["« Va ! »", "Il partit."],
        ["वह गया।", "वह आया।"],
    ],
)
def test_sentence_splitting(sentences):
    found = [tokens for tokens, _ in Tokeniser().sentences(" ".join(sentences))]
    assert found == list(map(Tokeniser().tokenise, sentences))


@pytest.mark.parametrize("words", ["พระเจ้า ทรง สร้าง", "我们 喜欢 学习 。", "私 は 学生 です 。", "ကျွန်တော် ကျောင်း သွား"])
def test_scripts_without_spaces_are_split_into_words(words):
    found = Tokeniser().tokenise(words.replace(" ", ""))
    assert "".join(found) == words.replace(" ", "")
    assert len(set(found) & set(words.split())) >= len(words.split()) - 1


def test_a_space_after_every_chinese_character_changes_nothing():
    plain, spaced = (Bible.from_verses([Verse(1001001, gap.join("我们喜欢学习。"))], [1]) for gap in ("", " "))
    assert plain.text.sentences() == spaced.text.sentences() == [["我们", "喜欢", "学习", "。"]]


def test_tone_marks_and_glottal_stops_stay_in_their_words():
    assert Tokeniser().tokenise("ma˥˩ ꞊ka꞉ Hawai‘i ‘yes’") == ["ma˥˩", "꞊ka꞉", "Hawai‘i", "‘", "yes", "’"]
    assert Tokeniser.learn(f"-{stem} '{stem}a {stem}a" for stem in STEMS).tokenise("-ka 'yi - a") == [
        "-ka",
        "'",
        "yi",
        "-",
        "a",
    ]
