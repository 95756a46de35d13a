"""From answers to a correction."""

from functools import partial

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn.functional import normalize, pad

from bibletensor.features.linear import NO_FEATURE, FeatureIndex
from bibletensor.taggers.correction.constraints import Constraints
from bibletensor.taggers.correction.examples import Examples, Origin
from bibletensor.taggers.correction.features import (
    WORD_SLOT,
    TokenFeatures,
    slot_scales,
    spelling_features,
    token_features,
)
from bibletensor.taggers.correction.layer import Correction, Weights, prior
from bibletensor.taggers.correction.mapping import TagMapping
from bibletensor.taggers.correction.objective import Batch, Loss

UNLABELLED_WEIGHT = 100  # All the unlabelled tokens together count as this many answers, if the tagger is sure of them.


def train_correction(examples: Examples, mapping: TagMapping) -> Correction:
    """Fit the weights of the features that some answer has."""
    text = examples.text
    constraints = Constraints.of(examples.answers, text.key, mapping.tagset, text.device)
    if len(examples.labelled.places) == 0:
        return Correction(mapping, constraints, None)
    index, word_slots = FeatureIndex.build(text.words, partial(spelling_features, text), text.word_counts(), least=0)
    priors = prior(examples.base, mapping)
    features = token_features(text, word_slots, examples.base, normalize(priors * constraints.word_weights(text), p=1))
    labelled = _labelled_batch(examples, mapping, features, priors)
    unlabelled = _unlabelled_batch(examples, constraints, features, priors)
    batch = Batch(*map(torch.cat, zip(labelled, unlabelled, strict=True)))

    used = pad(labelled.slots.flatten(), (1, 0), value=NO_FEATURE).unique()
    renaming = used.new_full((len(index.names),), NO_FEATURE)
    renaming[used] = torch.arange(len(used), dtype=used.dtype, device=text.device)
    slots = renaming[batch.slots]
    scales = priors.new_zeros(len(used))
    scales[slots] = priors.new_tensor(slot_scales())
    scales[NO_FEATURE] = 0
    sparse, dense = Loss(batch._replace(slots=slots), scales).minimised()
    names = [index.names[feature] for feature in used.tolist()]
    return Correction(mapping, constraints, Weights(FeatureIndex(names), sparse.half(), dense))


def _labelled_batch(
    examples: Examples, mapping: TagMapping, features: TokenFeatures, priors: Float[Tensor, "token tag"]
) -> Batch:
    """Only running text teaches its words and all else at once.

    An answered word is settled by its constraint. A chosen token comes twice: it teaches other words as a biased
    sample does, and its own word with no other feature.
    """
    labelled = examples.labelled
    places = labelled.places
    slots, dense = features.select(places, labelled.has_context)
    is_right = labelled.tags_in(mapping.tagset, examples.used_tags)
    batch = Batch(slots, dense, priors[places], labelled.weights[:, None], is_right, labelled.origins)

    again = Batch(*(values[labelled.origins == Origin.CHOSEN_TOKEN] for values in batch))
    again.slots[:, WORD_SLOT + 1 :] = NO_FEATURE
    again.dense.zero_()
    again.origins.fill_(Origin.UNBIASED)
    slots[:, WORD_SLOT].masked_fill_(labelled.origins != Origin.UNBIASED, NO_FEATURE)
    return Batch(*map(torch.cat, zip(batch, again, strict=True)))


def _unlabelled_batch(
    examples: Examples, constraints: Constraints, features: TokenFeatures, priors: Float[Tensor, "token tag"]
) -> Batch:
    """The surer the tagger is of a word that has no answer, the more it is held to its tags."""
    is_unanswered = ~constraints.is_labelled(examples.text)[examples.unlabelled]
    places = examples.unlabelled[is_unanswered]
    slots, dense = features.select(places, examples.unlabelled_has_context[is_unanswered])
    weights = examples.base[places].amax(1, keepdim=True).square() * UNLABELLED_WEIGHT / len(examples.unlabelled)
    return Batch(slots, dense, priors[places], weights, is_right=priors[:0].bool(), origins=places[:0])
