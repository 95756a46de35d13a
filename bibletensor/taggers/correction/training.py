"""From answers to a correction."""

from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize, pad

from bibletensor.features.linear import NO_FEATURE, FeatureIndex
from bibletensor.taggers.correction.constraints import Constraints
from bibletensor.taggers.correction.examples import Examples, Origin
from bibletensor.taggers.correction.features import SLOTS, WORD_SLOT, TokenFeatures, spelling_features, token_features
from bibletensor.taggers.correction.layer import Correction, Weights, prior
from bibletensor.taggers.correction.mapping import TagMapping
from bibletensor.taggers.correction.objective import Batch, Loss

UNLABELLED_WEIGHT = 50  # All the unlabelled tokens together count as this many tagged ones, if the tagger is sure.
WORD_WEIGHT = 2.5  # An answer for a word counts as this many tagged tokens, in a list of up to SHORT_LIST words.
SHORT_LIST = 100
DECAY = 0.6  # In a longer list it counts for less, by this power of the length, as bias does not average out.
MOST_RARE_COUNT = 3


def train_correction(examples: Examples, mapping: TagMapping) -> Correction:
    """Fit the weights of the features that some answer has."""
    text = examples.text
    constraints = Constraints.of(examples.answers, text.key, mapping.tagset, text.device)
    if len(examples.labelled.places) == 0:
        return Correction(mapping, constraints, None)
    index, word_slots = FeatureIndex.build(text.words, partial(spelling_features, text), text.word_counts(), least=0)
    priors = prior(examples.base, mapping)
    constrained = normalize(priors * constraints.word_weights(text), p=1)
    features = token_features(text, word_slots, examples.tagger.usage(text), examples.base, constrained)
    word_weight = WORD_WEIGHT * (SHORT_LIST / max(SHORT_LIST, len(examples.answers.words))) ** DECAY
    labelled = _labelled_batch(examples, mapping, features, priors)
    labelled.weights[labelled.origins == Origin.WORD] *= word_weight
    unlabelled = _unlabelled_batch(examples, constraints, features, priors)
    batch = Batch(*map(torch.cat, zip(labelled, unlabelled, strict=True)))

    used = pad(labelled.slots.flatten(), (1, 0), value=NO_FEATURE).unique()
    renaming = used.new_full((len(index.names),), NO_FEATURE)
    renaming[used] = torch.arange(len(used), dtype=used.dtype, device=text.device)
    slots = renaming[batch.slots]
    scales = priors.new_zeros(len(used))
    scales[slots] = priors.new_tensor([slot.scale for slot in SLOTS])
    scales[NO_FEATURE] = 0
    fitted = Loss(batch._replace(slots=slots), scales, word_weight).minimised()
    names = [index.names[feature] for feature in used.tolist()]
    return Correction(mapping, constraints, Weights(FeatureIndex(names), fitted.sparse.half(), *fitted[1:]))


def _labelled_batch(
    examples: Examples, mapping: TagMapping, features: TokenFeatures, priors: Float[Tensor, "token tag"]
) -> Batch:
    """Give each answer its features. Two kinds of token come a second time, with fewer.

    A biased sample teaches other words, and not its own: an answered word is settled by its constraint, and a chosen
    token comes again with its word for its only feature. A rare word of running text comes again as a new word would.
    """
    labelled = examples.labelled
    chosen = features.select(labelled.places, labelled.has_context)
    is_right = labelled.tags_in(mapping.tagset, examples.used_tags)
    weights = labelled.weights[:, None]
    batch = Batch(chosen.slots, chosen.dense(), priors[labelled.places], weights, is_right, labelled.origins)

    as_word = Batch(*(values[labelled.origins == Origin.CHOSEN_TOKEN] for values in batch))
    as_word.slots[:, WORD_SLOT + 1 :] = NO_FEATURE
    as_word.dense.zero_()
    as_word.origins.fill_(Origin.UNBIASED)

    words = examples.text.keyed.tokens[labelled.places]
    counts = words.bincount()[words]
    is_rare = (labelled.origins == Origin.UNBIASED) & (counts <= MOST_RARE_COUNT)
    as_new = Batch(*(values[is_rare] for values in batch))
    as_new.slots[:, [slot.is_specific for slot in SLOTS]] = NO_FEATURE
    as_new.weights.div_(counts[is_rare, None])

    batch.slots[:, WORD_SLOT].masked_fill_(labelled.origins != Origin.UNBIASED, NO_FEATURE)
    return Batch(*map(torch.cat, zip(batch, as_word, as_new, strict=True)))


def _unlabelled_batch(
    examples: Examples, constraints: Constraints, features: TokenFeatures, priors: Float[Tensor, "token tag"]
) -> Batch:
    """The surer the tagger is of a word that has no answer, the more it is held to its tags."""
    is_unanswered = ~constraints.is_labelled(examples.text)[examples.unlabelled]
    places = examples.unlabelled[is_unanswered]
    chosen = features.select(places, examples.unlabelled_has_context[is_unanswered])
    weights = examples.base[places].amax(1, keepdim=True).square() * UNLABELLED_WEIGHT / len(examples.unlabelled)
    return Batch(chosen.slots, chosen.dense(), priors[places], weights, is_right=priors[:0].bool(), origins=places[:0])
