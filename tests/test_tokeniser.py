"""Tokens and sentences: the general rules, what a Bible teaches, and what labelled text teaches."""

import json
import random
import unicodedata
from dataclasses import replace
from itertools import product

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from bibletensor.corpus.orthography import tokenise_verses
from bibletensor.corpus.sentences import Lexicon
from bibletensor.corpus.splitting import GoldToken, LearnedSplits
from bibletensor.corpus.tagsets import UD, shape_tags
from bibletensor.corpus.text import NO_TAG
from bibletensor.corpus.tokeniser import Tokeniser, normalise

STEMS = ["".join(letters) for letters in product("abc", "de", "fgh")]
DUTCH = Lexicon("nld", {"de", "zee", "hij", "man", "Jan", "I", "है"})


def learn(verses):
    return tokenise_verses(list(verses)).tokeniser


def split(tokeniser, text, lexicon=DUTCH):
    """Write each sentence with a bar between its tokens."""
    return ["|".join(sentence.forms) for sentence in tokeniser.sentences(text, lexicon)]


def taught(*sentences):
    """Learn from sentences with a bar between unspaced tokens, `del=de+el` for words, and `~` for an inner space."""
    gold = []
    for sentence in sentences:
        gold.append([])
        for chunk in sentence.split():
            tokens = chunk.replace("~", " ").split("|")
            for place, token in enumerate(tokens, 1):
                form, _, words = token.partition("=")
                gold[-1].append(GoldToken(form, tuple((words or form).split("+")), place == len(tokens)))
    return Tokeniser(splits=LearnedSplits.learn(gold, Tokeniser().tokenise))


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("«Yes,» he said...", "« Yes , » he said ..."),
        ("3,500.25 well-known 'quoted' don't don`t", "3,500.25 well-known ' quoted ' don't don`t"),
        ("हिन्दी में। می\u200cخواهم", "हिन्दी में । می\u200cخواهم"),
        ("kʼakʼ e\u0301te\u0301 so\xadft", "kʼakʼ e\u0301te\u0301 so\xadft"),
        ("La col·lecció és molt il·lustre.", "La col·lecció és molt il·lustre ."),
        ('ארה"ב ինչո՞ւ EU:n H&M بات_چیت', 'ארה"ב ինչո՞ւ EU:n H&M بات_چیت'),
        ("(https://example.org/a?b=1&c), www.example.org.", "( https://example.org/a?b=1&c ) , www.example.org ."),
        ("<ann.lee+x@mail.example.org>, example.com.", "< ann.lee+x@mail.example.org > , example.com ."),
        ("U.S., z.B. தி.மு.க. end.Next", "U.S. , z.B. தி.மு.க. end . Next"),
        ("``so'' 1.2배 '미만'이라는", "`` so '' 1.2배 ' 미만 ' 이라는"),
        ("ma˥˩ ꞊ka꞉ Hawai‘i ‘yes’", "ma˥˩ ꞊ka꞉ Hawai‘i ‘ yes ’"),
    ],
)
def test_tokens(text, tokens):
    assert Tokeniser().tokenise(text) == tokens.split()


@settings(derandomize=True)
@given(st.text("abA'’`-1., é\u0301?“\"»。;α@"))
def test_sentences_hold_every_character_and_space(text):
    for tokeniser in (Tokeniser(("a'",), ("-b", "'b")), Tokeniser(apostrophe_is_letter=True, elided_words=("'a",))):
        pairs = [pair for sentence in tokeniser.sentences(text) for pair in zip(*sentence, strict=True)]
        assert "".join(f"{form} " if spaced else form for form, spaced in pairs).split() == text.split()


@pytest.mark.parametrize(
    "sentences",
    [
        ["He left.", "She stayed!", "Why?"],
        ['"Go!" he said.', '"No."', "J. Smith came."],
        ["« Va ! »", "Il partit."],
        ["Elle reste.", "« Viens ici. »", "Non."],
        ["„Komm.“", "Er kam.", "»Geh!«", "Er ging."],
        ["वह गया है।", "वह आया है.", "वह गया|", "वह आया।"],
        ["კაცი სახლში მოვიდა.", "ბავშვი ეზოში თამაშობს.", "წვიმა დაიწყო."],
        ["Πού είναι το παιδί;", "Είναι στο σπίτι."],
        ["He came; She left."],
        ["Նա եկավ:", "Նա գնաց։"],
        ["ሰው መጣ::", "ልጅ ሄደ።", "እሱ መጣ፡፡", "እሷ ሄደች።"],
        ["མི འོངས།", "ཁོ སོང།"],
        ["Am 3. Mai kam der Brief."],
        ["Het waren er 3.", "De man zag ze in 1990.", "Piet niet."],
        ["Dr. Smit en prof. dr. Bos zagen Prof. Vos op p. 3 enz. in de zee.", "12 mannen zagen Jan.", "Piet niet."],
        ["He is older than I.", "Hij kwam."],
        ["de man zag de zee.", "hij kwam."],
        ["DE MAN ZAG DE ZEE.", "HIJ KWAM."],
        ["1. De man kwam."],
    ],
)
def test_sentence_splitting(sentences):
    found = [sentence.replace("|", "") for sentence in split(Tokeniser(), " ".join(sentences))]
    assert found == [sentence.replace(" ", "").replace("|", "") for sentence in sentences]


def test_an_abbreviation_keeps_its_stop_and_icu_knows_some_of_a_language():
    assert split(Tokeniser(), "La Sra. Ruiz y J. Gil.", Lexicon("spa", ())) == ["La|Sra.|Ruiz|y|J.|Gil|."]


def test_an_apostrophe_that_pairs_with_none_belongs_to_its_word():
    assert split(Tokeniser(), "Un po' di 'pane fresco' e 'sto vino") == ["Un|po'|di|'|pane|fresco|'|e|'sto|vino"]


def test_ways_of_typing_a_word_are_one_form():
    forms = ["l'été", "l’été", "l\x92été", unicodedata.normalize("NFD", "l'été"), "l'é\xadté\u200e"]
    assert set(map(normalise, forms)) == {"l'été"}
    assert set(map(learn(STEMS).lookup_form, [*forms, "l`été", "l´été"])) == {"l'été"}


@pytest.mark.parametrize("apostrophe", "'’`")
def test_clitics_are_learned_from_their_hosts(apostrophe):
    tokeniser = learn(f"{stem} l{apostrophe}{stem} {stem}-lo x{stem}-yz" for stem in STEMS)
    assert split(tokeniser, "L’ami l`eau dis-lo aujourd'hui q-yz") == ["L’|ami|l`|eau|dis|-|lo|aujourd'hui|q-yz"]


def test_one_sure_proclitic_vouches_for_those_with_few_hosts():
    rare_hosts = [f"s'{stem}x" for stem in STEMS]
    tokeniser = learn([*(f"{stem} l'{stem}" for stem in STEMS), *rare_hosts, *["s'adf s'adg s'adh"] * 9])
    assert tokeniser.proclitics == ("l'", "s'")
    assert not tokeniser.apostrophe_is_letter


def test_an_apostrophe_inside_many_words_is_a_letter():
    tokeniser = learn(f"k'{stem} {stem}b'al" for stem in STEMS)
    assert tokeniser.tokenise("K'ak' ri ab'.") == ["K'ak'", "ri", "ab'", "."]


def test_elided_words_are_learned_and_quotations_are_not():
    verses = tokenise_verses(["`n man de' 'the end' the the the the the the the the the the the the end end"] * 3)
    assert verses.text.sentences()[0][:5] == ["'n", "man", "de'", "'", "the"]


def test_a_mark_that_starts_many_words_is_a_letter():
    tokeniser = learn(f"-{stem} '{stem}a {stem}a" for stem in STEMS)
    assert tokeniser.tokenise("-ka 'yi - a") == ["-ka", "'", "yi", "-", "a"]


@pytest.mark.parametrize("words", ["พระเจ้า ทรง สร้าง", "我们 喜欢 学习 。", "私 は 学生 です 。", "ကျွန်တော် ကျောင်း သွား"])
def test_scripts_without_spaces_are_split_into_words(words):
    found = Tokeniser().tokenise(words.replace(" ", ""))
    assert "".join(found) == words.replace(" ", "")
    assert len(set(found) & set(words.split())) >= len(words.split()) - 1


def test_syllables_are_joined_only_where_every_word_is_one():
    syllables = ["".join(letters) for letters in product("bcdfghklmnpqrstv", "aeiou", "bcdfghklmnpqrst")]
    compounds = [f"{first} {second}" for first, second in zip(syllables[::2], syllables[1::2], strict=True)]
    choose = random.Random(0).choice
    verses = [f"wa {compound} {choose(['zo', 'zu'])}" for compound in compounds * 3]
    tokeniser = learn(verses)
    assert split(tokeniser, "Wa bab bac wa zo Ha Noi zu.") == ["Wa|bab bac|wa|zo|Ha Noi|zu|."]
    assert Tokeniser.from_stored(json.loads(json.dumps(tokeniser.to_stored()))) == tokeniser
    assert learn(verse.replace("a", "ata") for verse in verses).syllables is None


def test_labelled_text_teaches_multiword_tokens():
    tokeniser = taught("va del=de+el mar", "tomalo=toma+lo ponlo=pon+lo verlo=ver+lo solo")
    words = [tokeniser.words_of(token) for token in ("Del", "Comerlo", "solo", "mar")]
    assert words == [["De", "el"], ["Comer", "lo"], ["solo"], ["mar"]]


def test_labelled_text_teaches_where_tokens_divide_and_join():
    tokeniser = taught("wa|kitab wa|qalam wa|bayt walad|.", "a|-|bc de|-|f gh|-|i Acme Incorp. in New~York")
    assert split(tokeniser, "Wanajm walad sky-blue Incorp. New York.") == [
        "Wa|najm|walad|sky|-|blue|Incorp.|New York|."
    ]
    assert Tokeniser.from_stored(json.loads(json.dumps(tokeniser.to_stored()))) == tokeniser
    assert tokeniser.spaced_tokens("Wanajm sky-blue") == replace(tokeniser, splits=None).spaced_tokens(
        "Wanajm sky-blue"
    )


def test_labelled_text_that_agrees_with_the_rules_changes_nothing():
    assert taught("De man|, die well-known is|.").splits.changes_nothing


def test_the_word_signs_of_a_script_are_not_symbols():
    tags = shape_tags(["۾", "۽", "၏", "၌", "⁊", "©", "€", "۔"], UD, torch.device("cpu"))
    assert tags.tolist() == [NO_TAG] * 5 + [UD.index("SYM"), UD.index("SYM"), UD.index("PUNCT")]
