"""TnT against Brants's equations, written out plainly."""

import random
from collections import Counter
from itertools import product

import pytest
import torch
from oracles import tagged

from bibletensor.chain.ngrams import count_trigrams
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.taggers.classic.suffix_model import SuffixModel
from bibletensor.taggers.classic.tnt import TntSettings
from bibletensor.taggers.supervision import Supervision


def tag(tagger, sentence):
    return [tagger.lexicon.tagset[index] for index in tagger.tag(Text.from_sentences([sentence.split()]))]


def plain_tnt(sentences):
    """The probability of a tagged sentence of known words, from Brants's equations. None is a gap."""
    grams = Counter()
    contexts = Counter()
    words = Counter()

    def steps(sentence):
        states = ["edge", "edge", *[tag and (tag, word[0].isupper()) for word, tag in sentence], "edge"]
        return [tuple(states[start : start + 3]) for start in range(len(states) - 2)]

    for sentence in sentences:
        words.update(sentence)
        for step, order in product(steps(sentence), range(3)):
            if None not in step[order:]:
                grams[step[order:]] += 1
                contexts[step[order:-1]] += 1

    def ratio(gram, less=0):
        return (grams[gram] - less) / (contexts[gram[:-1]] - less) if contexts[gram[:-1]] > less else 0

    weights = [1e-3] * 3
    for gram in [gram for gram in grams if len(gram) == 3]:
        held_out = [ratio(gram[order:], 1) for order in range(3)]
        for order in range(3):
            weights[order] += grams[gram] * (held_out[order] == max(held_out)) / held_out.count(max(held_out))

    def probability(sentence):
        total = 1
        for step in steps(sentence):
            total *= sum(weight * ratio(step[order:]) for order, weight in enumerate(weights)) / sum(weights)
        for word, tag in sentence:
            total *= words[word, tag] / grams[(tag, word[0].isupper()),]
        return total

    return probability


@pytest.mark.parametrize("seed", range(4))
def test_tagging_maximises_brantss_probability_with_gaps_and_capitals(seed, device):
    chance = random.Random(seed)
    words = ["a", "b", "c", "D", "E"]
    sentences = [
        [(chance.choice(words), chance.choice([*"XXYZ", None])) for _ in range(chance.randint(1, 6))] for _ in range(60)
    ]
    corpus = tagged(*(" ".join(f"{word}/{tag or '_'}" for word, tag in sentence) for sentence in sentences))
    tagger = TntSettings().train(Supervision.from_gold(corpus.to(device)))
    probability = plain_tnt(sentences)
    text = Text.from_sentences([chance.choices(words, k=length) for length in (1, 4, 0, 2, 5, 3)]).to(device)
    for sentence, found in zip(text.sentences(), text.strings(tagger.tag(text), "XYZ"), strict=True):
        best = max(probability(list(zip(sentence, path, strict=True))) for path in product("XYZ", repeat=len(sentence)))
        assert probability(list(zip(sentence, found, strict=True))) == pytest.approx(best, rel=1e-4)


def test_trigrams_stay_inside_sentences():
    counts = count_trigrams(Text.from_sentences([["a"], [], ["a", "a"]]), torch.tensor([0, 1, 0]), 3, boundary=2)
    assert counts.nonzero().tolist() == [[1, 0, 2], [2, 0, 2], [2, 1, 0], [2, 2, 0], [2, 2, 1]]


def test_suffix_model_follows_the_recursion():
    prior = torch.tensor([0.75, 0.25], dtype=torch.float64)
    counts = torch.tensor([[2, 0], [0, 1], [0, 3]], dtype=torch.float64)
    model = SuffixModel(["xab", "cb", "Zab"], counts, prior, 10)
    theta = prior.std()
    one_letter = (torch.tensor([2 / 3, 1 / 3]) + theta * prior) / (1 + theta)
    two_letters = (torch.tensor([1, 0]) + theta * one_letter) / (1 + theta)
    capital = (torch.tensor([0, 1]) + theta * prior) / (1 + theta)
    assert torch.allclose(
        model.predict(["qq", "qb", "qab", "Qb"]), torch.stack([prior, one_letter, two_letters, capital])
    )


def test_a_dictionary_constrains_known_and_unknown_words():
    corpus = tagged("the/D dog/N walked/V", "the/D cat/N jumped/V")
    dictionary = TagDictionary(["dog", "talked"], corpus.tagset, torch.tensor([[0.0, 0, 1], [0, 1, 0]]))
    supervision = Supervision(corpus, dictionary, torch.ones(6))
    assert tag(TntSettings().train(supervision), "the dog talked") == ["D", "N", "V"]
    assert tag(TntSettings(constrained=True).train(supervision), "the dog talked") == ["D", "V", "N"]


def test_backoff_knows_lower_case_digits_and_punctuation():
    supervision = Supervision.from_gold(tagged("Anna/PROPN saw/VERB the/DET dog/NOUN", tagset=UD))
    assert tag(TntSettings().train(supervision), "The 12,5 % ;") == ["DET", "NUM", "SYM", "PUNCT"]
    assert tag(TntSettings(backoff=False).train(supervision), "The") == ["PROPN"]
