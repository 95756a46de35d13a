"""Which words and sentences a speaker can most usefully tag."""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import one_hot

from bibletensor.corpus.glosses import is_punctuation
from bibletensor.corpus.tagsets import tag_groups
from bibletensor.corpus.text import Text, intern, run_sums
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.model import Model, Prediction

COUNT_DISCOUNT = 0.8  # A word that is met once may not come again.
LEAST_DOUBT = 0.1  # Even a sure tag may not be the one that the speaker would give.
FINE_DOUBT_WEIGHT = 0.1  # Doubt within a universal tag, such as between NOUN and PROPN, counts this much.
AFFIX_LETTERS = 2
MOST_RARE_COUNT = 3
CLASS_WORTH = 0.1
TAG_WORTH = 0.01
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

    An answer mends the word's own tokens, as often as the model is likely to be wrong there. It also stands for the
    rare words of its classes: those with its tag, and with its tag and first or last letters. The k-th answer in a
    class has 1 / k (k + 1) of that class's worth, so the words that are chosen are unlike each other.
    """
    counts = words.word_counts()
    answered = model.answers
    confidences, tags = tag_shares(model, words, prediction).max(1)
    doubts = word_means(words, token_doubts(model, prediction)[:, None])[:, 0]
    own_worth = (counts - COUNT_DISCOUNT) * (doubts + LEAST_DOUBT)
    is_asked = torch.tensor([word not in answered and not is_punctuation(word) for word in words.words]) & (counts > 0)
    own_worth[~is_asked] = -torch.inf

    classes = _classes(words.words, tags)
    rare_counts = counts * (counts <= MOST_RARE_COUNT)
    class_worth = CLASS_WORTH * classes.flatten().bincount(rare_counts.repeat_interleave(classes.shape[1]).double())
    class_worth[classes[:, 0].unique()] += TAG_WORTH * len(words.tokens)
    is_answered = torch.tensor([word in answered for word in words.words])
    answers = classes[is_answered].flatten().bincount(minlength=len(class_worth))
    typicality = confidences**2 * counts / (counts + 1)
    chosen = []
    for _ in range(min(most, int(is_asked.sum()))):
        next_worth = class_worth / ((answers + 1) * (answers + 2))
        word = int((own_worth + typicality * next_worth[classes].sum(1)).argmax())
        chosen.append(word)
        own_worth[word] = -torch.inf
        answers[classes[word]] += 1
    return chosen


def _classes(words: list[str], tags: Int[Tensor, " word"]) -> Int[Tensor, "word 3"]:
    names = (
        name
        for word, tag in zip(words, tags.tolist(), strict=True)
        for name in (f"{tag}", f"{tag} {word[:AFFIX_LETTERS]}-", f"{tag} -{word[-AFFIX_LETTERS:]}")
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
