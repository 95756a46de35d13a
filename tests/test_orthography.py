"""A word is one word: its key, the signs that are its letters, and what parts it from the next."""

import json
import random
import unicodedata
from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bibletensor.corpus.bible import UNSPLIT, Bible
from bibletensor.corpus.orthography import tokenise_verses
from bibletensor.corpus.patterns import Patterns
from bibletensor.corpus.references import ALL_BOOKS, Verse
from bibletensor.corpus.tagsets import UD, shape_tags
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser

STEMS = ["".join(letters) for letters in product("kmt", "aeo", "nrs", "ai")]
THAI_STEMS = ["".join(syllables) for syllables in product(["จา", "กู", "ปึ", "ล็อ", "ซา"], ["ปัง", "มูง", "ต็อง", "จึง"])]
TURKISH = ["İki kuş dala kondu.", "Bahçede iki kedi ılık süt içti.", "Ilık rüzgâr esti."]


def learn(verses):
    return tokenise_verses(list(verses)).tokeniser


def verses_of(words, ending=".", count=40):
    """Draw verses of six words, some of which are function words."""
    draw = random.Random(0)
    return [" ".join(draw.choices([*words, "ne", "tsi", "oni"], k=6)) + ending for _ in range(count)]


def sentences(tokeniser, text):
    return [sentence.forms for sentence in tokeniser.sentences(text)]


@pytest.mark.parametrize(
    ("verses", "spellings"),
    [
        (TURKISH, ["iki", "İki", "İKİ", "I\u0307ki"]),
        (TURKISH, ["ışık", "Işık", "IŞIK", "ıșık"]),
        (["It is in it."], ["it", "It", "İt"]),
        (["It is pıŋ it."], ["it", "It"]),
        (["Tu ǰana."], ["ǰana", "J\u030cana"]),
        (["ak'al", "ak'al", "akʼal"], ["ak'al", "akʼal", "akꞌal", "AKꞋAL", "ak’al", "akʻal"]),
        (["akʼal ak'al akʼal"], ["akʼal", "ak'al", "ak’al"]),
        (["این کودک یک سیب دارد", "اين كودك"], ["کودکی", "كودكي", "کـودکی", "ﮐﻮدکی"]),
        (["في كل بيت"], ["كتابي", "کتابی"]),
        (["അവൻ"], ["അവൻ", "അവന്\u200d"]),
        (["दुसऱ्या"], ["दुसऱ्या", "दुसर्\u200dया"]),
        (["पत्नी"], ["पत्नी", "पत्\u200dनी", "पत्\u200cनी"]),
        (["ɖe ɖo"], ["ɖe", "Ɖe", "Đe", "Ðe"]),
    ],
)
def test_the_ways_of_typing_a_word_have_one_key(verses, spellings):
    tokeniser = learn(verses)
    assert set(map(tokeniser.key, spellings)) == {spellings[0]}
    assert tokeniser.looked_up(Text.from_sentences([spellings])).keyed.words == [spellings[0]]
    assert Tokeniser.from_stored(json.loads(json.dumps(tokeniser.to_stored()))) == tokeniser


def test_letters_that_a_language_contrasts_keep_their_keys_apart():
    assert learn(TURKISH).key("Sıra") != learn(TURKISH).key("Sira")
    pashto = learn(["سړی چې کوي ځي", "لوی سړی دي وايي"])
    assert pashto.key("سړی") != pashto.key("سړي")
    assert pashto.key("مینه") == pashto.key("مينه")
    assert pashto.key("نامه\u200cای") != pashto.key("نامهای")


@settings(derandomize=True)
@given(st.text("aIİıiJ\u030c\u0307'’ʼꞋيیك\u200c\u200dന്|Đș", min_size=1, max_size=6))
def test_a_key_is_composed_and_is_its_own_key(word):
    for tokeniser in map(learn, [TURKISH, ["akʼal یک"]]):
        form = tokeniser.lookup_form(word)
        key = tokeniser.key(word)
        assert key and unicodedata.is_normalized("NFC", key)
        assert tokeniser.lookup_form(form) == form
        assert tokeniser.key(key) == key


def test_a_tokeniser_of_an_earlier_format_looks_words_up_as_it_did():
    stored = learn(TURKISH).to_stored()
    for added in ("inner_marks", "final_marks", "punctuated_words", "casing", "variants", "longest_word"):
        del stored[added]
    assert list(map(Tokeniser.from_stored(stored).key, ["İki", "Ilık", "akʼal", "|"])) == [
        "i\u0307ki", "ilık", "akʼal", "|"
    ]  # fmt: skip


def test_written_tokens_are_the_bibles_tokens_as_typed():
    verses = ["Sun ga ’ya’ya, akʼal.", "Da ’yan’uwa."]
    text, tokeniser = tokenise_verses(verses)
    assert text.sentences() == [["Sun", "ga", "'ya'ya", ",", "ak'al", "."], ["Da", "'yan'uwa", "."]]
    assert tokeniser.written_tokens(verses).sentences() == sentences(tokeniser, " ".join(verses))


def test_an_apostrophe_that_words_never_lack_is_told_from_quotation_marks():
    words = [*(f"'{stem}" for stem in STEMS[:8]), *STEMS[8:]]
    tokeniser = learn([*verses_of(words), "Ne 'tsi oni' ne.", "Oni 'ne tsi.'"])
    assert tokeniser.tokenise(f"{words[0]}, 'tsi oni'") == [words[0], ",", "'", "tsi", "oni", "'"]
    assert learn(["Ne, 'Baba tsi oni"]).elided_words == ()


@pytest.mark.parametrize(
    "pattern", ["{}:", "!{}", "ka‿{}", "//{}", "#{}", "{}˜", "{0}~{0}", "{}::", "?{}", "{}-", "{}^"]
)
def test_a_sign_that_words_never_lack_is_a_letter(pattern):
    words = [pattern.format(stem) for stem in STEMS[:12]]
    text, tokeniser = tokenise_verses(verses_of([*words, *STEMS[12:20]]))
    assert set(text.words) == {*words, *STEMS[12:20], "ne", "tsi", "oni", "."}
    unseen = pattern.format("wuwu")
    assert sentences(tokeniser, f"Ne {unseen}, oni.") == [["Ne", unseen, ",", "oni", "."]]


def test_a_colon_for_length_is_told_from_one_before_speech():
    speech = [f"Ne {verb}: {opening}Tsi oni." for verb in ("oni", "sano") for opening in ("", "“", "— ")]
    tokeniser = learn([*verses_of([f"{stem}:" for stem in STEMS[:12]]), *speech])
    assert tokeniser.tokenise("kana: wuwu: oni: sano:") == ["kana:", "wuwu:", "oni", ":", "sano", ":"]
    assert Tokeniser.from_stored(json.loads(json.dumps(tokeniser.to_stored()))) == tokeniser


def test_a_colon_before_a_full_stop_is_a_letter_though_every_word_has_a_short_twin():
    words = [*STEMS[:12], *(f"{stem}:" for stem in STEMS[:12])]
    assert set(tokenise_verses(verses_of(words)).text.words) == {*words, "ne", "tsi", "oni", "."}


def test_a_sign_that_marks_headings_is_no_letter():
    assert learn(verses_of([f"${stem.upper()}" for stem in STEMS[:12]])).initial_marks == ""


def test_a_click_is_still_an_exclamation_mark_at_the_end_of_a_word():
    tokeniser = learn(verses_of([f"!{stem}" for stem in STEMS[:12]], ending="!"))
    assert sentences(tokeniser, "Ne !kana! Ga!na oni!") == [["Ne", "!kana", "!"], ["Ga!na", "oni", "!"]]


@pytest.mark.parametrize("mark", [":", "!", "?", ";", ",", ".", "/"])
def test_punctuation_stays_punctuation(mark):
    text, _ = tokenise_verses([verse.replace(" ", f"{mark} ", 1) for verse in verses_of(STEMS[:20], ending=mark)])
    assert set(text.words) == {*STEMS[:20], "ne", "tsi", "oni", mark}


@pytest.mark.parametrize("mark", ".?!,)")
def test_a_stop_that_final_verbs_never_lack_is_no_letter(mark):
    verses = [f"{verse} {STEMS[20 + number % 10]}{mark}" for number, verse in enumerate(verses_of(STEMS[:20], ""))]
    assert learn(verses).final_marks == ""


def test_a_bible_with_spaces_between_its_words_is_not_cut_by_a_dictionary():
    draw = random.Random(0)
    text, tokeniser = tokenise_verses([" ".join(draw.choices(THAI_STEMS, k=8)) for _ in range(30)])
    assert set(text.words) == set(THAI_STEMS)
    assert sentences(tokeniser, " ".join(THAI_STEMS[:3])) == [THAI_STEMS[:3]]
    unspaced = "พระเจ้าทรงสร้างฟ้าและแผ่นดินในปฐมกาล แผ่นดินว่างเปล่า"
    assert sentences(tokeniser, unspaced) == sentences(Tokeniser(), unspaced)
    assert learn([unspaced] * 9).longest_word == 0
    assert learn(["我们 喜欢 学习 ， 你 呢 ？"]).longest_word > 0
    assert learn(["我们喜欢学习 ， 你们喜欢什么 ？"]).longest_word == 0


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ba\uf25aana ko\uf21d \uf21di.", ["Ba\uf25aana ko\uf21d \uf21di ."]),
        ("ልጁ፡ወደ፡ቤት፡ሄደ።እናቱ፡ ውሃ፡አመጣች፡፡በ3፡30፡ሄደ።", ["ልጁ ወደ ቤት ሄደ ።", "እናቱ ውሃ አመጣች ፡፡", "በ3፡30 ሄደ ።"]),
        ("ང་ཁྱིམ་ལ་འགྲོ། ཁོ་སོང༌།", ["ང ཁྱིམ ལ འགྲོ །", "ཁོ སོང །"]),
        ("ᠬᠠᠷ\u180eᠠ ᠮᠣᠷᠢ᠃", ["ᠬᠠᠷ\u180eᠠ ᠮᠣᠷᠢ ᠃"]),
        ("राम घर गया | सीता आई || वह गया|", ["राम घर गया |", "सीता आई ||", "वह गया |"]),
        ("ꉢꑳꇬ。", ["ꉢ ꑳ ꇬ 。"]),
    ],
)
def test_what_parts_words_in_any_language(text, expected):
    assert sentences(Tokeniser(), text) == [sentence.split(" ") for sentence in expected]


@settings(derandomize=True, max_examples=300)
@given(st.text("ak한कि'’-.,:!(»", min_size=1, max_size=6), st.booleans(), st.sampled_from(["", "!", ":", "-", "'"]))
def test_the_short_cut_for_a_lone_word_splits_as_the_full_pattern_does(chunk, apostrophe_is_letter, sign):
    for patterns in (Patterns(apostrophe_is_letter, sign, sign, ""), Patterns(apostrophe_is_letter, "", sign, sign)):
        if parts := patterns.lone_word.fullmatch(chunk):
            assert [*parts[1], parts[2], *parts[3]] == patterns.split(chunk)


def test_a_bar_that_is_typed_for_a_danda_is_punctuation():
    forms = list(map(learn(STEMS).lookup_form, ["|", "||"]))
    assert shape_tags(forms, UD, torch.device("cpu")).tolist() == [UD.index("PUNCT")] * 2


def test_a_script_that_cannot_be_split_is_reported():
    verses = [Verse(1_001_001, "ᨠᩣᩴᨾᩮᩬᩥᨦ" * 5), Verse(1_001_002, "ᨠᩣᩴ ᨾᩮᩬᩥᨦ")]
    (problem,) = Bible.from_verses(verses, ALL_BOOKS).problems
    assert (problem["reason"], problem["references"]) == (UNSPLIT, ["GEN 1:1"])
