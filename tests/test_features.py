"""The features that are read off a Bible and its votes."""

import re
from dataclasses import replace
from math import log

import pytest
import torch
from anyascii import anyascii
from hypothesis import given
from hypothesis import strategies as st

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.features.attachment import marker_ballots, measure_attachment
from bibletensor.features.building import VotedText, build_tables
from bibletensor.features.contexts import WordBigrams, count_contexts, tags_in_same_contexts
from bibletensor.features.extraction import extract
from bibletensor.features.hashing import Form, HashedWords, HashTable, spell
from bibletensor.features.names import ATTACHMENT, MARKER_TAGS, WORD_FEATURES
from bibletensor.features.treebanks import TreebankSummary
from bibletensor.features.vocabulary import Vocabulary
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.projection.voting import ballots

CPU = torch.device("cpu")


def tag_ids(tags, device=CPU):
    return torch.tensor([UD.index(tag) for tag in tags], device=device)


def tables_of(tags, device, treebanks=None):
    """The tables of a Bible that has each of these words once, with a full vote for its tag."""
    text = Text.from_sentences([list(tags)]).to(device)
    votes = {"voter": ballots(tag_ids(tags.values(), device), len(UD))}
    words = VotedText.without_votes(text, len(UD))._replace(votes=votes)
    return build_tables(words, Vocabulary.of(text), UD, treebanks or {})


def summary_of(tags, device=CPU):
    return TreebankSummary.of(TaggedText.from_sentences([list(tags.items())] * 5, UD).to(device))


def mixed_tags(tables, words):
    features = extract(tables, Text.from_sentences([words]).to(tables.counts.device))
    return [UD[tag] for tag in features["mixture"].argmax(1)]


def test_each_feature_is_what_its_name_says():
    """The word pååka has another value for each feature, so no two can change places unnoticed."""
    counts = {"pååka": 10, "paka": 6, "baka": 2, "dog": 6}
    text = Text.from_sentences([["to", word, "ran"] for word, count in counts.items() for _ in range(count)])
    voted = {"to": ("ADP", 20), "pååka": ("NOUN", 4), "ran": ("VERB", 20), "paka": ("ADJ", 5), "baka": ("NUM", 1)}
    voted["dog"] = ("PRON", 6)
    tags, amounts = zip(*voted.values(), strict=True)
    votes = ballots(tag_ids(tags), len(UD)) * torch.tensor(amounts)[:, None]
    attachment = torch.linspace(0.01, 0.14, len(ATTACHMENT)).expand(len(voted), -1)
    treebank = summary_of({"paka": "ADV", "ran": "VERB"} | {f"{letter}aka": "INTJ" for letter in "bcdfghjklm"})
    tables = build_tables(VotedText(text, {"voter": votes}, attachment), Vocabulary.of(text), UD, {"other": treebank})
    tables = replace(tables, lexemes=Lexemes(text.words, heads=torch.tensor([0, 1, 1, 3, 4, 5])))
    features = {name: values[0] for name, values in extract(tables, Text.from_sentences([["Pååka"]])).items()}
    assert tuple(features) == WORD_FEATURES

    def likeliest(name):
        return UD[features[name].argmax()]

    assert features["votes"][UD.index("NOUN")] == pytest.approx(1)
    assert features["romanised_votes"][UD.index("ADJ")] == pytest.approx(5 / 9, abs=1e-3)
    assert features["sound_votes"][UD.index("NUM")] == pytest.approx(1 / 10, abs=1e-3)
    assert features["lexeme"][UD.index("VERB")] == pytest.approx(20 / 21 / (20 / 21 + 0.05), abs=1e-3)
    assert 0.5 < features["mixture"][UD.index("NOUN")] < 0.9
    assert likeliest("affixes") in ("NOUN", "ADJ", "NUM")
    assert features["affixes"].min() > 0
    assert features["treebank_affixes"][UD.index("INTJ")] > 0.05 > features["affixes"][UD.index("INTJ")]
    assert features["treebank_word"][UD.index("ADV")] == pytest.approx(1, abs=1e-3)
    others = ["treebank_word", "similar_words", "attachment", "tags_before", "tags_after"]
    assert list(map(likeliest, others)) == ["ADV", "PRON", "CCONJ", "ADP", "VERB"]
    assert features["same_contexts"].sum() == pytest.approx(1, abs=1e-2)
    assert likeliest("same_contexts") in ("PRON", "ADJ")
    assert features["same_contexts"][UD.index("PRON")] > features["same_contexts"][UD.index("NOUN")]
    scalars = {
        "vote_mass": 4 / 5,
        "romanised_vote_mass": 9 / 10,
        "sound_vote_mass": 10 / 11,
        "sound_link_rate": 10 / 18.1,
        "sound_frequency": log(1 + 1e4 * 18 / 72) / 3,
        "similarity": float(tables.similarity) ** 0.5,
        "lexeme_mass": log(1 + 20 / 21) / 2,
        "link_rate": 4 / 10.1,
        "romanised_link_rate": 9 / 16.1,
        "romanised_frequency": log(1 + 1e4 * 16 / 72) / 3,
        "treebank_mass": log(1 + 10 * 100 * (float(tables.similarity) + 0.001) ** 2 * 5 / 6) / 3,
        "is_clitic": 0,
        "capitalised": 1,
        "length": log(5) - 1.5,
        "romanised_length": 4 / 8,
    } | {name: 0.03 * number for number, name in enumerate(ATTACHMENT, 1)}
    assert {name: float(features[name]) for name in scalars} == pytest.approx(scalars, abs=1e-3)


def test_a_form_with_no_votes_gets_some_from_the_other_forms_of_its_lexeme(device):
    text = Text.from_sentences([["sang", "sung", "song"]]).to(device)
    votes = ballots(torch.tensor([UD.index("VERB"), -1, -1], device=device), len(UD))
    words = VotedText.without_votes(text, len(UD))._replace(votes={"voter": votes})
    lexemes = Lexemes(text.words, heads=torch.tensor([0, 0, 2], device=device))
    tables = build_tables(words, Vocabulary.of(text), UD, {}, lexemes=lexemes)
    assert tables.mean_votes[:, UD.index("VERB")].tolist() == pytest.approx([1, 0.3 * 0.5 / 1.5, 0], abs=1e-3)


def test_a_word_is_found_by_its_languages_casing():
    tables = tables_of({"ışık": "NOUN", "işık": "VERB"}, CPU)
    text = replace(Text.from_sentences([["Işık", "İşık"]]), casing="turkic")
    assert [UD[tag] for tag in extract(tables, text)["votes"].argmax(1)] == ["NOUN", "VERB"]


@pytest.mark.parametrize(
    ("first", "second", "shared_forms"),
    [
        ("вода", "voda", [Form.ROMANISED, Form.SOUNDS]),
        ("paa", "på", [Form.ROMANISED, Form.SOUNDS]),
        ("quiçon", "kizon", [Form.SOUNDS]),
        ("cuvar", "kumar", []),
    ],
)
def test_spellings_meet_in_their_forms(first, second, shared_forms):
    hashes = HashedWords.of([first, second], CPU).hashes
    assert [form for form in Form if hashes[0, form] == hashes[1, form]] == shared_forms


@given(st.lists(st.text("aåb-\nЖж9…中 ")))
def test_words_are_romanised_together_as_they_would_be_alone(words):
    assert spell(words)[Form.ROMANISED] == [
        re.sub(r"[^a-z0-9]+|(.)(?=\1)", "", anyascii(word).lower()) or word for word in words
    ]


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 9))))
def test_a_table_is_a_dictionary_of_sums(pairs):
    keys, values = torch.tensor(pairs, dtype=torch.int32).view(-1, 2).T
    found = HashTable.summed(keys, values[:, None].float()).rows(torch.arange(-4, 5).int())
    assert found[:, 0].tolist() == [sum(value for key, value in pairs if key == wanted) for wanted in range(-4, 5)]


def test_neighbours_are_counted_within_verses_and_capitals_after_words(device):
    text = Text.from_sentences([["A", "b", "A"], ["b"], ["a", ".", "B"]]).to(device)
    vocabulary = Vocabulary.of(text)
    contexts = count_contexts(
        text.keyed, WordBigrams.of(text.keyed), torch.eye(3, device=device), vocabulary.has_letter
    )
    assert contexts.before.tolist() == [[0, 1, 0, 2], [1, 0, 1, 1], [1, 0, 0, 0]]
    assert contexts.after.tolist() == [[0, 1, 1, 1], [1, 0, 0, 2], [0, 1, 0, 0]]
    assert contexts.bigrams.tolist() == [*contexts.after.tolist(), [2, 1, 0, 0]]
    assert vocabulary.capital_rates.tolist() == [1, 0, 0]


def test_the_tags_in_the_same_contexts_are_those_of_the_other_words(device):
    sentences = [["the", noun] for noun in ("dog", "cat", "hen", "sang")] + [["we", verb] for verb in ("ran", "ate")]
    text = Text.from_sentences(sentences * 9).to(device)
    tags = (
        dict.fromkeys(text.words, "NOUN") | dict.fromkeys(["sang", "ran", "ate"], "VERB") | {"the": "DET", "we": "PRON"}
    )

    def predicted(tags):
        return tags_in_same_contexts(WordBigrams.of(text), ballots(tag_ids(tags.values(), device), len(UD)))

    sang, ran = (predicted(tags)[text.word_ids[word]] for word in ("sang", "ran"))
    assert (UD[sang.argmax()], UD[ran.argmax()]) == ("NOUN", "VERB")
    # Its own tag reaches it only through the mix of tags in the whole text.
    assert predicted(tags | {"sang": "ADJ"})[text.word_ids["sang"], UD.index("ADJ")] < 0.05


def test_an_unknown_word_takes_after_those_that_end_like_it(device):
    endings = {"ati": "VERB", "ero": "NOUN"}
    tags = {stem + ending: tag for stem in ("lum", "tor", "bek", "sul", "gan") for ending, tag in endings.items()}
    assert mixed_tags(tables_of(tags, device), ["pifati", "pifero", "ЛУМЕРО"]) == ["VERB", "NOUN", "NOUN"]


def test_the_nearer_treebank_lends_a_word_that_the_bible_lacks(device):
    bible = {"lumen": "NOUN", "toran": "VERB", "sulik": "NOUN"}
    treebanks = {
        "near": summary_of(bible | {"digital": "ADJ"}, device),
        "far": summary_of({"other": "NOUN", "digital": "ADV"}, device),
    }
    assert mixed_tags(tables_of(bible, device, treebanks), ["digital"]) == ["ADJ"]


def test_a_marker_reaches_across_modifiers_but_no_further(device):
    tags = ["VERB", "ADP", "DET", "ADJ", "NOUN", "NOUN", "CCONJ", "VERB"]
    text = Text.from_sentences([tags, ["NOUN"]]).to(device)
    cast = marker_ballots(text, tag_ids([*tags, "NOUN"], device), UD).tolist()
    markers = [{marker for marker, is_cast in zip(MARKER_TAGS, row, strict=False) if is_cast} for row in cast]
    assert markers == [set(), set(), {"ADP"}, {"ADP", "DET"}, {"ADP", "DET"}, set(), set(), {"CCONJ"}, set()]


def test_a_postposition_and_a_preposition_attach_alike(device):
    def attachment_of_ko(phrase):
        sentences = [phrase, ["house", "la"]] * 20
        words = Text.from_sentences(sentences).to(device)
        tokens = [(word, sentence) for sentence in sentences for word in sentence]
        # Only the noun is linked. Its partner follows a preposition in just the sentences that have "ko".
        votes = torch.zeros(len(tokens), len(MARKER_TAGS) + 1, device=device)
        votes[:, -1] = torch.tensor([word == "house" for word, _ in tokens])
        votes[:, MARKER_TAGS.index("ADP")] = torch.tensor([word == "house" and "ko" in both for word, both in tokens])
        tags = tag_ids(["NOUN" if word == "house" else "X" for word, _ in tokens], device)
        return measure_attachment(words, votes, tags, UD)[words.word_ids["ko"]]

    after = attachment_of_ko(["house", "ko"])
    assert MARKER_TAGS[after.argmax()] == "ADP"
    assert float(after.max()) == pytest.approx(0.5 * (20 / 23) ** 1.5)
    assert torch.allclose(after, attachment_of_ko(["ko", "house"]))
