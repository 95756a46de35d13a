"""Seeded bitexts for the aligners' tests, each as its source sentences and its target sentences."""

import random

from bibletensor.alignment.groups import cell_grids, slot_grids
from bibletensor.corpus.text import Text


def zipfian_sentence(chance, vocabulary_size, length):
    """Draw words of very unequal frequency, so that both frequent and rare word pairs occur."""
    weights = [1 / rank for rank in range(1, vocabulary_size + 1)]
    return [str(word) for word in chance.choices(range(vocabulary_size), weights, k=length)]


def unrelated_bitext(seed, verses=25, shortest=0):
    """The two sides are drawn apart from each other."""
    chance = random.Random(seed)
    sources = [zipfian_sentence(chance, 30, chance.randint(shortest, 9)) for _ in range(verses)]
    targets = [zipfian_sentence(chance, 30, chance.randint(shortest, 9)) for _ in range(verses)]
    return sources, targets


def translated_bitext(seed, verses, longest=14):
    """A translation word for word, which loses a tenth of the words and has a word order that depends on the seed."""
    chance = random.Random(seed)
    sources = [zipfian_sentence(chance, 60, chance.randint(1, longest)) for _ in range(verses)]
    cut = seed % 3
    targets = [[word for word in source[cut:] + source[:cut] if chance.random() < 0.9] or source for source in sources]
    return sources, targets


def as_texts(bitext, device="cpu"):
    """Turn both sides into texts on a device."""
    return [Text.from_sentences(side).to(device) for side in bitext]


def blocks_with_words(cells):
    """Yield each block's pairs, with the source words and the target words that broadcast against them."""
    for (pairs, shapes, _), *words in zip(cells.groups, *(side.split(side.words) for side in cells.sides), strict=True):
        grids = (slot_grids(values, shapes, language) for language, values in enumerate(words))
        yield from zip(cell_grids(pairs, shapes), *grids, strict=True)
