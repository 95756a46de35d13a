"""What the default tagger reads off a Bible and its votes."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import TaggedText, Text, count_pairs
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots
from bibletensor.taggers.stacked.attachment import ATTACHMENT_COLUMNS, MARKER_TAGS, marker_ballots, measure_attachment
from bibletensor.taggers.stacked.hashing import Form, HashedWords, Table
from bibletensor.taggers.stacked.opinions import consult
from bibletensor.taggers.stacked.pooling import pool_words
from bibletensor.taggers.stacked.profile import Profile
from bibletensor.taggers.stacked.relatives import SourceLexicon

CPU = torch.device("cpu")


def tag_ids(tags, device=CPU):
    return torch.tensor([UD.index(tag) for tag in tags], device=device)


def evidence_of(tags, device, lexicons=None):
    """The evidence of a Bible that has each of these words once, with a full vote for its tag."""
    profile = Profile.of(Text.from_sentences([list(tags)]).to(device))
    votes = {"voter": ballots(tag_ids(tags.values(), device), len(UD))}
    return pool_words(profile, votes, torch.zeros(len(tags), ATTACHMENT_COLUMNS, device=device), lexicons or {})


def blended_tags(evidence, words):
    known = consult(evidence, words, HashedWords.of(words, evidence.keys.device), UD)
    return [UD[tag] for tag in known.opinions.blend.argmax(1)]


@pytest.mark.parametrize(
    ("first", "second", "shared_forms"),
    [
        ("Gud", "gud", list(Form)),
        ("вода", "voda", [Form.ROMANISED, Form.SOUNDS]),
        ("paa", "på", [Form.ROMANISED, Form.SOUNDS]),
        ("quiçon", "kizon", [Form.SOUNDS]),
        ("cuvar", "kumar", []),
    ],
)
def test_spellings_meet_in_their_forms(first, second, shared_forms):
    keys = HashedWords.of([first, second], CPU).keys
    assert [form for form in Form if keys[0, form] == keys[1, form]] == shared_forms


@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(0, 9))))
def test_a_table_is_a_dictionary_of_sums(pairs):
    keys, values = torch.tensor(pairs, dtype=torch.int32).view(-1, 2).T
    found = Table.summed(keys, values[:, None].float()).rows(torch.arange(-4, 5).int())
    assert found[:, 0].tolist() == [sum(value for key, value in pairs if key == wanted) for wanted in range(-4, 5)]


def test_a_profile_counts_bigrams_within_verses_and_capitals_after_words(device):
    profile = Profile.of(Text.from_sentences([["A", "b", "A"], ["b"], ["a", ".", "B"]]).to(device))
    steps = torch.tensor([[3, 0], [0, 1], [1, 0], [0, 3], [3, 1], [1, 3], [3, 0], [0, 2], [2, 1], [1, 3]])
    assert profile.following.to_dense().tolist() == count_pairs(*steps.T, (4, 4)).tolist()
    assert profile.preceding.to_dense().tolist() == count_pairs(*steps.T, (4, 4)).T.tolist()
    assert torch.stack(profile.counts, 1).tolist() == [[3, 1, 1], [3, 1, 0], [1, 1, 0]]


def test_an_unknown_word_takes_after_those_that_end_like_it(device):
    endings = {"ati": "VERB", "ero": "NOUN"}
    tags = {stem + ending: tag for stem in ("lum", "tor", "bek", "sul", "gan") for ending, tag in endings.items()}
    assert blended_tags(evidence_of(tags, device), ["pifati", "pifero", "ЛУМЕРО"]) == ["VERB", "NOUN", "NOUN"]


def test_the_nearer_treebank_lends_a_word_that_the_bible_lacks(device):
    def lexicon(tags):
        tagged = TaggedText.from_sentences([list(tags.items())] * 5, UD).to(device)
        return SourceLexicon.of(TagDictionary.from_tagged(tagged))

    bible = {"lumen": "NOUN", "toran": "VERB", "sulik": "NOUN"}
    lexicons = {"near": lexicon(bible | {"digital": "ADJ"}), "far": lexicon({"other": "NOUN", "digital": "ADV"})}
    assert blended_tags(evidence_of(bible, device, lexicons), ["digital"]) == ["ADJ"]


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
    assert after.max() == pytest.approx(0.5 * (20 / 23) ** 1.5)
    assert torch.allclose(after, attachment_of_ko(["ko", "house"]))
