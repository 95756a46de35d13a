"""Lexemes and glosses, on made-up languages whose paradigms are known."""

import random
from collections import Counter
from difflib import SequenceMatcher
from functools import cache
from itertools import combinations, product
from math import log

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from unordered import UnorderedSums

from bibletensor.alignment.links import NO_LINK
from bibletensor.alignment.pairs import align_bibles
from bibletensor.alignment.settings import HmmSettings
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.edits import Edits
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.lexicon.clustering import cluster
from bibletensor.lexicon.glosses import Glossary
from bibletensor.lexicon.induction import find_lexemes
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.lexicon.meanings import UNIT_LENGTH, find_meanings
from bibletensor.lexicon.partners import LinkedText, PartnerModel, Partners
from bibletensor.lexicon.roots import root_concepts
from bibletensor.lexicon.spellings import LEAST_RARITY, MOST_LETTERS, Spellings
from bibletensor.lexicon.tables import HashedTotals, Totals, pack_pairs, unpack_pairs
from bibletensor.runtime.records import Records, encode

CPU = torch.device("cpu")
SUBJECTS = {"ni": "i", "tu": "we", "a": "he", "wa": "they"}
TENSES = {"li": "did", "ta": "will", "me": "have"}
OBJECTS = {"ku": "thee", "m": "him", "zi": "them"}
SHAPES = {
    "prefixes": lambda root, subject, tense, patient: subject + tense + patient + root,
    "suffixes": lambda root, subject, tense, patient: root + patient + tense + subject,
    "both, and a changing vowel": lambda root, subject, tense, patient: (
        subject + root[:4] + (root[4:] if tense == "li" else "y" + root[5:]) + patient + tense
    ),
}
words = st.text("abéक한", min_size=1, max_size=MOST_LETTERS + 4)


def bible_of(verses, device=CPU):
    text = Text.from_sentences(verse.split() for verse in verses)
    references = torch.arange(len(verses)) + 40_001_001
    return Bible(text, references, references, Tokeniser(), {}).to(device)


def aligned(verses, translations, device=CPU):
    own, other = bible_of(verses, device), bible_of(translations, device)
    (pair,) = align_bibles([(own, other)], HmmSettings())
    return AlignmentTensor({"own": own, "other": other}, lambda first, _: pair if first is own else pair.swapped())


@cache
def made_up(shape):
    """Return verses, their translations, and the translated verb of each verb form."""
    chance = random.Random(0)

    def coin(consonants, pattern):
        return "".join(chance.choice("aeiou" if kind == "V" else consonants) for kind in pattern)

    verbs = {coin("bdfghjprsv", "CVCCVC"): coin("bcdfgklmnprst", "CCVCVC") for _ in range(60)}
    nouns = {coin("bdfghjprsv", "CVCVCV"): coin("bcdfgklmnprst", "VCCVC") for _ in range(80)}
    verses, translations, verb_of = [], [], {}
    for _ in range(900):
        root, subject, tense, patient = (chance.choice(list(kind)) for kind in (verbs, SUBJECTS, TENSES, OBJECTS))
        first, second = chance.sample(list(nouns), 2)
        form = SHAPES[shape](root, subject, tense, patient)
        verb_of[form] = verbs[root]
        verses.append(f"{first} {form} na {second} .")
        phrase = f"{SUBJECTS[subject]} {TENSES[tense]} {verbs[root]} {OBJECTS[patient]}"
        translations.append(f"{nouns[first]} {phrase} with {nouns[second]} .")
    return verses, translations, verb_of


def lexemes_of(tensor, name="own", other="other"):
    return find_lexemes(tensor.bibles[name], tensor.bibles, {other: tensor.block(name, other, mutual=True)})


def glossary_of(tensor):
    own, other = (
        LinkedText(tensor.bibles[name], lexemes_of(tensor, name, partner).heads, tensor.links(name, partner))
        for name, partner in (("own", "other"), ("other", "own"))
    )
    partners = PartnerModel(own, other).best_partners()
    return Glossary(own.text, own.heads, other.text, other.heads, partners)


def same_pairs(label_of):
    return {pair for pair in combinations(sorted(label_of), 2) if label_of[pair[0]] == label_of[pair[1]]}


@given(st.lists(words, min_size=1, max_size=5))
def test_a_stem_is_the_first_longest_common_substring_and_equal_parts_hash_alike(forms):
    spellings = Spellings.of(forms, CPU)
    letters = ["".join(map(chr, filter(None, row))) for row in spellings.letters.tolist()]
    pairs = torch.tensor(list(product(range(len(forms)), repeat=2))).T
    lengths, starts = spellings.common_stems(pairs)
    parts = spellings.cut(pairs, starts, starts + lengths)
    hashed = {("", 0)}
    for pair, (first, second) in enumerate(pairs.T.tolist()):
        *expected_starts, size = SequenceMatcher(None, letters[first], letters[second]).find_longest_match()
        assert lengths[pair] == size
        assert size == 0 or starts[:, pair].tolist() == expected_starts
        for side, word in enumerate((letters[first], letters[second])):
            start = int(starts[side, pair])
            strings = (word[:start], word[start : start + size], word[start + size :])
            hashed.update(zip(strings, (int(part[side, pair]) for part in parts), strict=True))
    assert len(hashed) == len(dict(hashed)) == len({value for _, value in hashed})


def test_shared_letters_weigh_rare_ones_more_in_any_order():
    forms = ["kataba", "kutub", "abatak", "xyz", "ta"]
    rarity = {letter: log(5 / sum(letter in form for form in forms)) + LEAST_RARITY for letter in "".join(forms)}
    pairs = list(combinations(range(5), 2))
    sets = [(set(forms[first]), set(forms[second])) for first, second in pairs]
    expected = [max(sum(map(rarity.get, a & b)) / sum(map(rarity.get, own)) for own in (a, b)) for a, b in sets]
    assert Spellings.of(forms, CPU).shared_letters(torch.tensor(pairs).T).tolist() == pytest.approx(expected)


def test_roots_are_the_same_however_few_concepts_are_counted_at_a_time(monkeypatch):
    own, other = map(bible_of, made_up("prefixes")[:2])
    spellings = Spellings.of(own.lower_case.words, CPU)
    at_once = root_concepts(own, spellings, other)
    monkeypatch.setattr("bibletensor.lexicon.roots.TABLE_BATCHES", 0)
    assert at_once.weights.max() > 0
    assert all(map(torch.equal, root_concepts(own, spellings, other), at_once))


@pytest.mark.parametrize("node_count", [2, 7, 20])
def test_a_complete_graph_is_clustered_by_average_linkage(node_count, device):
    edges = torch.triu_indices(node_count, node_count, 1, device=device)
    weights = torch.rand(edges.shape[1], device=device)
    sizes = torch.randperm(node_count, device=device)
    leaders = cluster(sizes, edges, weights, 0.55, lambda leaders: leaders[0] >= 0)
    expected = fcluster(linkage(1 - weights.cpu().numpy(), "average"), 1 - 0.55, "distance")
    assert same_pairs(dict(enumerate(leaders.tolist()))) == same_pairs(dict(enumerate(expected)))
    assert (sizes[leaders] >= sizes).all()


def test_cosines_are_those_of_the_dense_vectors():
    tensor = aligned(*made_up("suffixes")[:2])
    bible = tensor.bibles["own"]
    spellings = Spellings.of(bible.lower_case.words, CPU)
    meanings = find_meanings(bible, spellings, tensor.bibles, {"other": tensor.block("own", "other", mutual=True)})
    slots = meanings.concepts.shape[1]
    concepts = meanings.concepts.long() * slots + torch.arange(slots)
    dense = torch.zeros(len(concepts), int(concepts.max()) + 1).scatter_(1, concepts, meanings.weights / UNIT_LENGTH)
    first, second = pairs = torch.randint(len(dense), (2, 5000))
    expected = (dense[first] * dense[second]).sum(1)
    assert expected.max() > 0.5
    torch.testing.assert_close(meanings.cosines(pairs), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_verbs_forms_are_one_lexeme_and_are_glossed_by_the_verb_wherever_the_affixes_stand(shape, device):
    verses, translations, verb_of = made_up(shape)
    glossary = glossary_of(aligned(verses, translations, device))
    head_of = dict(zip(glossary.text.words, glossary.heads.tolist(), strict=True))
    found = same_pairs({form: head_of[form] for form in verb_of})
    wanted = same_pairs(verb_of)
    assert len(found & wanted) > 0.75 * len(found)
    assert len(found & wanted) > 0.7 * len(wanted)
    assert Counter(head_of.values())[head_of["na"]] == 1
    assert (glossary.heads[glossary.heads] == glossary.heads).all()

    glosses = glossary.text.strings(glossary.token_glosses.words, [*glossary.other.words, None])
    assert sum(row[1] == verb_of[verse.split()[1]] for row, verse in zip(glosses, verses, strict=True)) > 700
    assert {row[-1] for row in glosses} == {None}


def test_a_gpu_adds_in_a_fixed_order_and_finds_the_same_lexemes(as_gpu):
    tensor = aligned(*made_up("prefixes")[:2])
    expected = glossary_of(tensor)
    with as_gpu(), UnorderedSums() as unordered:
        found = glossary_of(tensor)
        glosses = found.token_glosses.words
        Lexemes(found.text.words, found.heads).headwords(["walimsomething"])
    assert not unordered.places
    assert found.heads.equal(expected.heads)
    assert glosses.equal(expected.token_glosses.words)


def test_a_new_form_joins_the_lexeme_of_its_stem_after_the_lexemes_are_stored():
    verses, translations, verb_of = made_up("suffixes")
    stored = encode(lexemes=lexemes_of(aligned(verses, translations)).to_stored())
    lexemes = Lexemes.from_stored(Records(stored, CPU).stored("lexemes"))
    verb_of_root = {form[:6]: verb for form, verb in verb_of.items()}
    new = [root + "kutawa" for root in verb_of_root if root + "kutawa" not in verb_of]
    headwords = lexemes.headwords(new)
    right = sum(verb_of.get(head) == verb_of_root[form[:6]] for form, head in zip(new, headwords, strict=True))
    assert right > 0.75 * len(new) > 20
    strangers = ["qxqxqxkutawa", "12", "", "?", "x" * 1000]
    assert lexemes.headwords(strangers) == strangers


def test_lemmas_keep_the_capitals_of_names_and_take_a_persons_headword():
    forms = ["walk", "walks", "talk", "talks", "mark", "peter", "peters", "be", "is"]
    lexemes = Lexemes(forms, torch.tensor([0, 0, 2, 2, 4, 5, 5, 7, 8]), {"peter": "Peter"})
    text = Text.from_sentences([["Walks", "PETERS", "Bush", "Bush", "is", "«", "3.5", "Mark"]])
    is_name = torch.tensor([False, True, True, False, False, False, False, True])
    lemmas = lexemes.lemmas(text, Tokeniser(), is_name, Edits({"is": "be"}))
    assert lemmas == ["walk", "Peter", "Bush", "bush", "be", "«", "3.5", "Mark"]


def test_a_name_keeps_its_gloss_where_the_translation_has_a_pronoun():
    own = Text.from_sentences([["yesu"]] * 30 + [["yeye"]] * 100 + [["alisema", "wasema", "sema"]])
    other = Text.from_sentences([["jesus"]] * 24 + [["he"]] * 106 + [["said", "say", "say"]])
    partners = Partners(other.tokens.clone(), torch.zeros_like(other.tokens, dtype=torch.bool))
    partners.words[-1] = NO_LINK
    glossary = Glossary(own, torch.tensor([0, 1, 4, 4, 4]), other, torch.tensor([0, 1, 3, 3]), partners)
    glosses, is_linked = glossary.token_glosses
    assert [other.words[word] for word in glosses] == ["jesus"] * 30 + ["he"] * 100 + ["said", "say", "say"]
    assert is_linked.tolist() == [True] * 24 + [False] * 6 + [True] * 102 + [False]
    senses = glossary.rank(glossary.heads[own.tokens], most=3)
    listed = [(own.words[sense], other.words[word]) for sense, word in zip(senses.senses, senses.words, strict=True)]
    assert listed == [("yesu", "jesus"), ("yesu", "he"), ("yeye", "he"), ("sema", "say")]


def test_an_unusual_partner_gives_way_to_the_usual_gloss_only_if_it_is_doubtful():
    own = Text.from_sentences([["mwili"]] * 30)
    other = Text.from_sentences([["body"]] * 28 + [["corpse"], ["anoint"]])
    partners = Partners(other.tokens, torch.arange(30) % 29 == 0)
    glosses, is_linked = Glossary(own, torch.arange(1), other, torch.arange(3), partners).token_glosses
    assert [other.words[word] for word in glosses] == ["body"] * 28 + ["corpse", "body"]
    assert is_linked.tolist() == [True] * 29 + [False]


def test_a_word_that_is_seldom_translated_does_not_borrow_its_neighbours_gloss():
    own = Text.from_sentences([["waliogopa", "mno"]] * 20 + [["mno"]] * 80)
    other = Text.from_sentences([["afraid"]] * 20)
    partners = Partners(torch.full_like(own.tokens, NO_LINK), own.tokens == 1)
    partners.words[own.tokens == 0] = partners.words[1] = 0
    glosses = Glossary(own, torch.arange(2), other, torch.arange(1), partners).token_glosses.words
    assert glosses[:2].tolist() == [0, NO_LINK]


@pytest.mark.parametrize("bits", [3, 15, 16, 17, 31])
def test_pairs_are_unpacked_whether_or_not_their_keys_use_the_signs_bit(bits):
    pairs = torch.randint(1 << bits, (2, 200))
    assert unpack_pairs(pack_pairs(*pairs, bits), bits).equal(pairs.sort(0).values)


def test_hashed_totals_are_the_sorted_ones():
    keys = torch.randint(5000, (3000,))
    totals = Totals.of(keys, torch.rand(3000))
    assert HashedTotals(totals).at(torch.arange(6000)).equal(totals.at(torch.arange(6000)))


@pytest.mark.parametrize(
    ("verse", "translation"), [("a", "b"), (". 12", "word"), ("word words", ". !"), ("word " * 500, "mot " * 500)]
)
def test_a_bible_with_almost_nothing_in_it_has_lexemes_and_glosses(verse, translation):
    glossary = glossary_of(aligned([verse], [translation]))
    assert len(glossary.token_glosses.words) == len(verse.split())
    assert Lexemes(glossary.text.words, glossary.heads).headwords(["other"]) == ["other"]
