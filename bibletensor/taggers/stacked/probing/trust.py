"""How far to trust an encoder: for a language, by its agreement with the projection, and then word by word.

The light tagger and the two probes each give token i a distribution p_k. They are joined as

    P(t | i) ∝ Π_k (p_k(t | i) + 0.01) ^ w_k(i),        w(i) = 1.5 sigmoid(Θ z_i),

where z_i holds the agreement and a few traits of the word. Θ has seen no word and no tag, so it serves any language,
encoder and tagset. The teachers of the shipped networks fitted it, and it has their folds.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.tagsets import tag_groups
from bibletensor.runtime.devices import with_gradients
from bibletensor.taggers.stacked.inputs import WORD_TRAITS
from bibletensor.taggers.stacked.network import OPINION_FLOOR

SHIPPED_TRUST = Path(__file__).parents[1] / "weights" / "trust.json"
LEAST_AGREEMENT = 0.16  # A language that an encoder has never seen has about 0.1 or less.
MOST_WEIGHT = 1.5
OPINIONS = ("light", "source_probe", "bible_probe")
BIBLE_TRAITS = ("romanised_mass", "romanised_link_rate", "romanised_frequency")
SIGNALS = ("constant", "agreement", "log_pieces", *BIBLE_TRAITS)

PENALTY = 0.0005
ITERATIONS = 60

Trust = Float[Tensor, "signal opinion"]


def measure_agreement(
    first: Float[Tensor, "token tag"], second: Float[Tensor, "token tag"], tagset: tuple[str, ...]
) -> float:
    """Return Cohen's κ for two taggers' probabilities, over the 12 universal tags. It is 0 for chance and 1 at best."""
    groups = tag_groups(tagset, first.device)
    first_groups = first @ groups
    second_groups = second @ groups
    observed = (first_groups * second_groups).sum(1).mean()
    by_chance = first_groups.mean(0) @ second_groups.mean(0)
    return float(((observed - by_chance) / (1 - by_chance)).nan_to_num(0))


def trust_signals(
    agreement: float, pieces: Int[Tensor, " token"], traits: Float[Tensor, "token trait"]
) -> Float[Tensor, "token signal"]:
    """Return z. The traits start with the WORD_TRAITS."""
    constant = traits.new_ones(len(traits))
    from_bible = [traits[:, WORD_TRAITS.index(name)] for name in BIBLE_TRAITS]
    return torch.stack([constant, agreement * constant, pieces.clamp(min=1).log(), *from_bible], 1)


def weigh_opinions(
    opinions: Float[Tensor, "token opinion tag"], signals: Float[Tensor, "token signal"], trust: Trust
) -> Float[Tensor, "token tag"]:
    """Return the scores of the tags."""
    weights = MOST_WEIGHT * (signals @ trust).sigmoid()
    return (weights[..., None] * (opinions + OPINION_FLOOR).log()).sum(1)


class TrustLesson(NamedTuple):
    """A teacher's tagged tokens, with what was thought of each."""

    opinions: Float[Tensor, "token opinion tag"]
    signals: Float[Tensor, "token signal"]
    tags: Int[Tensor, " token"]


@with_gradients()
def fit_trust(lessons: Sequence[TrustLesson], tagset: tuple[str, ...]) -> Trust:
    """Fit Θ to the universal tags of the lessons, each of which counts alike. Finer tags differ by treebank."""
    opinions, signals, tags = (torch.cat(parts) for parts in zip(*lessons, strict=True))
    importance = torch.cat([signals.new_full(lesson.tags.shape, 1 / len(lesson.tags)) for lesson in lessons])
    groups = tag_groups(tagset, tags.device)
    is_right = (groups @ groups.T)[tags] > 0
    trust = signals.new_zeros(len(SIGNALS), len(OPINIONS), requires_grad=True)
    optimiser = torch.optim.LBFGS([trust], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        scores = weigh_opinions(opinions, signals, trust)
        surprise = scores.logsumexp(1) - scores.masked_fill(~is_right, -torch.inf).logsumexp(1)
        loss = surprise @ importance / len(lessons) + PENALTY * trust[1:].square().sum()
        loss.backward()
        return loss

    optimiser.step(objective)
    return trust.detach()


def trust_for(language: str, device: torch.device) -> Trust:
    """Return the first shipped Θ that a language had no part in."""
    fit = next(fit for fit in json.loads(SHIPPED_TRUST.read_bytes()) if language not in fit["teachers"].split())
    return torch.tensor([fit["weights"][signal] for signal in SIGNALS], device=device)
