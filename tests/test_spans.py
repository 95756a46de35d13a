"""The batched forms of small steps, against plain loops."""

import random
from dataclasses import replace

import torch
from hypothesis import given
from oracles import seeds

from bibletensor.corpus.bible import Bible, shared_passages
from bibletensor.corpus.text import Text
from bibletensor.corpus.tokeniser import Tokeniser
from bibletensor.features.linear import NO_FEATURE, FeatureBatch


def random_bible(chance):
    """Make a Bible with gaps and bridges, in which each verse's tokens spell its first number."""
    verses = []
    start = chance.randint(1, 2)
    while start < 14:
        end = start + chance.choice([0, 0, 0, 1, 2])
        verses.append((start, end))
        start = end + chance.choice([1, 1, 1, 2])
    verses = verses[: chance.choice([0, 1, 99, 99, 99])]
    text = Text.from_sentences([[str(start)] * chance.randint(1, 3) for start, _ in verses])
    starts, ends = torch.tensor(verses, dtype=torch.int64).view(-1, 2).T.contiguous()
    return Bible(text, starts, ends, Tokeniser(), {})


def plain_passages(first, second):
    """Merge overlapping verses, and keep the stretches whose two ends are ends of verses in both Bibles."""
    spans = [list(zip(bible.references.tolist(), bible.ends.tolist(), strict=True)) for bible in (first, second)]
    stretches = []
    for start, end in sorted(spans[0] + spans[1]):
        if stretches and start <= stretches[-1][1]:
            stretches[-1][1] = max(end, stretches[-1][1])
        else:
            stretches.append([start, end])
    kept = [
        (start, end)
        for start, end in stretches
        if all(start in b.references and end in b.ends for b in (first, second))
    ]
    return [
        [
            [word for verse in bible.text.sentences() for word in verse if start <= int(word) <= end]
            for start, end in kept
        ]
        for bible in (first, second)
    ]


@given(seeds)
def test_the_shared_passages_of_a_batch_are_those_of_each_pair(seed):
    chance = random.Random(seed)
    pairs = [(random_bible(chance), random_bible(chance)) for _ in range(chance.randint(1, 6))]
    for pair, found in zip(pairs, shared_passages(pairs), strict=True):
        assert [passages.text.sentences() for passages in found] == plain_passages(*pair)
        for bible, passages in zip(pair, found, strict=True):
            assert (
                replace(passages.text, tokens=bible.text.tokens[passages.tokens]).sentences()
                == passages.text.sentences()
            )


@given(seeds)
def test_a_shift_stays_within_each_sentence(seed):
    chance = random.Random(seed)
    sentences = [chance.choices("abc", k=chance.randint(0, 4)) for _ in range(5)]
    text = Text.from_sentences(sentences)
    for distance in range(-3, 4):
        expected = [
            text.word_ids[words[place + distance]] if 0 <= place + distance < len(words) else -1
            for words in sentences
            for place in range(len(words))
        ]
        assert text.shifted(text.tokens, distance, -1).tolist() == expected


@given(seeds)
def test_each_run_of_items_gets_its_own_gradient(seed):
    generator = torch.Generator().manual_seed(seed)
    sizes = [3, 1, 4, 2]
    slots = torch.randint(6, (sum(sizes), 2), generator=generator).int()
    slots[3] = NO_FEATURE
    errors = torch.randn(len(slots), 3, generator=generator, dtype=torch.float64)
    for batch, run_errors in zip(FeatureBatch.of_runs(slots, sizes), errors.split(sizes), strict=True):
        uses = torch.nn.functional.one_hot(batch.slots.long(), 6).sum(1).double()
        assert batch.features.tolist() == sorted(set(batch.slots.flatten().tolist()) - {NO_FEATURE})
        torch.testing.assert_close(batch.gradient(run_errors), (uses.T @ run_errors)[batch.features])
