"""Making the training languages as hard as real targets are, a batch at a time."""

import torch
from jaxtyping import Int
from torch import Tensor

from bibletensor.features.names import Features
from bibletensor.taggers.stacked.inputs import Batch

MIRRORED_SHARE = 0.3
MISLINKED_SHARE = 0.3
FREQUENT = 1.0  # A frequent word has more than this `romanised_frequency`.
POOR_LINK_RATE = 0.15

_MIXED_FEATURES = ("mixture", "votes", "romanised_votes", "sound_votes")
_REPLACED_FEATURES = (
    "affixes", "treebank_word", "treebank_affixes", "link_rate", "romanised_link_rate", "sound_link_rate",
)  # fmt: skip


def poorly_linked_words(features: Features) -> Features:
    """Return the features that `mislink` takes, of the frequent words that draw few votes."""
    is_poorly_linked = (features["link_rate"] > 0) & (features["link_rate"] < POOR_LINK_RATE)
    is_chosen = is_poorly_linked & (features["romanised_frequency"] > FREQUENT)
    return {name: features[name][is_chosen] for name in (*_MIXED_FEATURES, *_REPLACED_FEATURES)}


def mislink(batch: Batch, poorly_linked: Features, generator: torch.Generator) -> Batch:
    """Give some frequent words the votes and link rates of other, poorly linked words.

    The training languages' function words mostly have good votes, and those of far languages do not. This makes the
    network learn to tell such words by what they attach to.
    """
    donor_count = len(poorly_linked["votes"])
    if not donor_count:
        return batch
    features = dict(batch.features)
    shape = features["link_rate"].shape
    choice, share = torch.rand(2, *shape, generator=generator, device=generator.device)
    donors = torch.randint(donor_count, shape, generator=generator, device=generator.device)
    is_chosen = (features["romanised_frequency"] > FREQUENT) & (choice < MISLINKED_SHARE)
    for name, values in poorly_linked.items():
        # At least half of the votes are the other word's.
        weight = is_chosen * (1 - share / 2) if name in _MIXED_FEATURES else is_chosen.float()
        features[name] = features[name].lerp(values[donors], weight if values.dim() == 1 else weight[..., None])
    return batch._replace(features=features)


def mirror(batch: Batch, tags: Int[Tensor, "window position"]) -> tuple[Batch, Int[Tensor, "window position"]]:
    """Reverse the word order of the first few windows, and of their Bibles. Prepositions become postpositions."""
    count = round(MIRRORED_SHARE * len(tags))

    def turned(values: Tensor, mirror_image: Tensor) -> Tensor:
        return torch.cat([mirror_image[:count].flip(1), values[count:]])

    opposites = {"tags_before": "tags_after", "tags_after": "tags_before"}
    features = {
        name: turned(values, batch.features[opposites.get(name, name)]) for name, values in batch.features.items()
    }
    bigrams = torch.cat([batch.bigrams[:count].mT, batch.bigrams[count:]])
    return Batch(features, turned(batch.allowed, batch.allowed), bigrams), turned(tags, tags)
