"""Which words and sentences a speaker can most usefully tag."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import one_hot

from bibletensor.corpus.glosses import is_punctuation
from bibletensor.corpus.tagsets import tag_groups
from bibletensor.corpus.text import Text, count_pairs, intern, run_sums
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.model import Model, Prediction

COUNT_DISCOUNT = 0.8  # A word that is met once may not come again.
LEAST_DOUBT = 0.15  # Even a sure tag may not be the one that the speaker would give.
FINE_DOUBT_WEIGHT = 0.1  # Doubt within a universal tag, such as between NOUN and PROPN, counts this much.
OPEN_TAGS = ("NOUN", "VERB")
OPEN_DISCOUNT = 0.4  # Tagsets and speakers agree on nouns and verbs more than on other words.
OPEN_QUOTA = 7  # So many clear nouns, and verbs, are enough to show what a user calls them.
CLEAR = 0.7  # This is a mean probability.
ROWS_TO_A_CLEAR_CASE = 3
AFFIX_LETTERS = 2
LIKENESS_DISCOUNT = 0.9
PARTS = 10
SHORTEST_SENTENCE = 5
LONGEST_SENTENCE = 25
REPEAT_DISCOUNT = 0.3  # A word's doubt counts this much again, once a chosen sentence has it.


def token_doubts(model: Model, prediction: Prediction) -> Float[Tensor, " token"]:
    """Return the entropy of each token's tags, or 0 if the tagger gives no probabilities."""
    probabilities = prediction.probabilities
    if probabilities is None:
        return torch.zeros(len(prediction.tags))
    groups = probabilities @ tag_groups(model.tagset, probabilities.device)
    return torch.special.entr(groups).sum(1).lerp(torch.special.entr(probabilities).sum(1), FINE_DOUBT_WEIGHT)


def word_means(words: Text, values: Float[Tensor, "token column"]) -> Float[Tensor, "word column"]:
    """Average some values over each word's tokens."""
    sums = ordered_index_add_(values.new_zeros(len(words.words), values.shape[1]), words.tokens, values)
    return sums / words.word_counts()[:, None].clamp(min=1)


def tag_shares(model: Model, words: Text, prediction: Prediction) -> Float[Tensor, "word tag"]:
    """Return each word's mean probabilities. A tagger that gives none counts as sure of its tags."""
    given = prediction.probabilities
    return word_means(words, one_hot(prediction.tags, len(model.tagset)).float() if given is None else given)


def choose_words(model: Model, words: Text, prediction: Prediction, most: int) -> list[int]:
    """Return the words of a keyed text whose answers should help most, the best first.

    A word's worth is the doubt to expect of it in other text: its count, times its tokens' mean entropy. Doubt about
    a noun or verb counts for less, and less again once a word with its tag and its first or last letters is chosen.
    Every few rows go to a clear case of whichever tag is most short of them, so that a short sheet shows every tag.
    """
    counts = words.word_counts()
    shares = tag_shares(model, words, prediction)
    confidences, tags = shares.max(1)
    is_open = torch.tensor([upos in OPEN_TAGS for upos in model.upos_of.values()])
    doubts = word_means(words, token_doubts(model, prediction)[:, None])[:, 0] + LEAST_DOUBT
    worth = (counts - COUNT_DISCOUNT) * doubts * _spread(words) * (1 - OPEN_DISCOUNT * shares @ is_open.float())
    is_answered = torch.tensor([word in model.answers for word in words.words])
    is_left = torch.tensor([not is_punctuation(word) for word in words.words]) & ~is_answered & (counts > 0)
    is_clear = confidences >= CLEAR
    quotas = torch.where(is_open, OPEN_QUOTA, 1)
    wanted = quotas - tags[is_answered & is_clear].bincount(minlength=len(quotas))
    affixes = _affix_classes(words.words, tags)

    chosen = []
    for row in range(1, min(most, int(is_left.sum())) + 1):
        candidates = is_left
        shortfalls = wanted[tags] * (is_left & is_clear)
        if row % ROWS_TO_A_CLEAR_CASE == 0 and shortfalls.max() > 0:
            candidates = shortfalls == shortfalls.max()
        word = int(worth.masked_fill(~candidates, -1).argmax())
        chosen.append(word)
        is_left[word] = False
        wanted[tags[word]] -= int(is_clear[word])
        if is_open[tags[word]]:
            worth[(affixes == affixes[word]).any(1)] *= LIKENESS_DISCOUNT
    return chosen


def _spread(words: Text) -> Float[Tensor, " word"]:
    """Say from 0 to 1 how evenly each word is spread over the text. One that keeps to a passage may not come again."""
    parts = words.sentence_ids() * PARTS // words.sentence_count
    found_in = (count_pairs(words.tokens, parts, (len(words.words), PARTS)) > 0).sum(1)
    return (found_in / words.word_counts().clamp(1, PARTS)).sqrt()


def _affix_classes(words: list[str], tags: Int[Tensor, " word"]) -> Int[Tensor, "word 2"]:
    """Number the pairs of a tag and a word's first letters, and of a tag and its last."""
    pairs = zip(words, tags.tolist(), strict=True)
    names = (
        name for word, tag in pairs for name in (f"{tag} {word[:AFFIX_LETTERS]}-", f"{tag} -{word[-AFFIX_LETTERS:]}")
    )
    return intern(names)[1].view(len(words), -1)


def choose_sentences(model: Model, words: Text, prediction: Prediction, asked: list[int], most: int) -> list[int]:
    """Return the sentences with the most doubt for their length, each about other words than those before it.

    A word that is `asked` by itself counts little here, unless the model's tag for it varies with its context.
    """
    lengths = words.lengths
    taught = {tuple(model.tokeniser.key(word) for word, _ in sentence) for sentence in model.labelled}
    firsts = {tuple(sentence): index for index, sentence in reversed(list(enumerate(words.sentences())))}
    is_candidate = torch.zeros(words.sentence_count, dtype=torch.bool)
    is_candidate[[index for sentence, index in firsts.items() if sentence and sentence not in taught]] = True
    doubts = token_doubts(model, prediction) + LEAST_DOUBT
    is_handy = (lengths >= SHORTEST_SENTENCE) & (lengths <= LONGEST_SENTENCE)
    weights = words.word_counts().double().log1p()
    tag_counts = word_means(words, one_hot(prediction.tags, len(model.tagset)).float())
    weights[asked] *= 1 - tag_counts[asked].amax(1) * (1 - REPEAT_DISCOUNT)
    chosen = []
    for _ in range(min(most, int(is_candidate.sum()))):
        worth = run_sums(doubts * weights[words.tokens], words.offsets) / (lengths + SHORTEST_SENTENCE)
        preferred = is_candidate & is_handy if (is_candidate & is_handy).any() else is_candidate
        sentence = worth.masked_fill_(~preferred, -1).argmax()
        chosen.append(int(sentence))
        is_candidate[sentence] = False
        weights[words.tokens[words.token_ids(sentence[None])]] *= REPEAT_DISCOUNT
    return chosen
