"""How far an encoder counts: for a language, by its agreement with the projection, and then token by token.

The tagger and the encoder's probe are experts, each of which gives token i a distribution p_k. Their product is

    P(t | i) ∝ Π_k (p_k(t | i) + 0.01) ^ w_k(i),        w(i) = 1.5 sigmoid(Θ z_i),

where z_i holds the agreement and a few features of the word. The gate Θ has seen no word and no tag, so it serves any
language, encoder and tagset. It was fitted to the training languages of the shipped networks, and has their folds.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.corpus.tagsets import tag_groups
from bibletensor.features.names import Features
from bibletensor.runtime.devices import with_gradients
from bibletensor.taggers.stacked.network import PROBABILITY_FLOOR

SHIPPED_GATES = Path(__file__).parent / "weights" / "gates.json"
LEAST_AGREEMENT = 0.16  # A language that an encoder has never seen has about 0.1 or less.
MOST_WEIGHT = 1.5
WORD_SIGNALS = ("romanised_vote_mass", "romanised_link_rate", "romanised_frequency")
SIGNALS = ("constant", "agreement", "log_pieces", *WORD_SIGNALS)

PENALTY = 0.0005
ITERATIONS = 60

Gate = Float[Tensor, "signal expert"]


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


def gate_signals(
    agreement: float, pieces: Int[Tensor, " token"], features: Features, words: Int[Tensor, " token"]
) -> Float[Tensor, "token signal"]:
    """Return z, from each token's number of pieces in the encoder, and the features of its word."""
    constant = torch.ones(len(words), device=words.device)
    of_words = [features[name][words] for name in WORD_SIGNALS]
    return torch.stack([constant, agreement * constant, pieces.clamp(min=1).log(), *of_words], 1)


def product_of_experts(
    experts: Float[Tensor, "token expert tag"], signals: Float[Tensor, "token signal"], gate: Gate
) -> Float[Tensor, "token tag"]:
    """Return the logits of the experts' weighted product."""
    weights = MOST_WEIGHT * (signals @ gate).sigmoid()
    return (weights[..., None] * (experts + PROBABILITY_FLOOR).log()).sum(1)


class GateExamples(NamedTuple):
    """A training language's tagged tokens, with each expert's probabilities."""

    experts: Float[Tensor, "token expert tag"]
    signals: Float[Tensor, "token signal"]
    tags: Int[Tensor, " token"]


@with_gradients()
def fit_gate(languages: Sequence[GateExamples], tagset: tuple[str, ...]) -> Gate:
    """Fit Θ to the universal tags of the languages, each of which counts alike. Finer tags differ by treebank."""
    experts, signals, tags = (torch.cat(parts) for parts in zip(*languages, strict=True))
    importance = torch.cat([signals.new_full(examples.tags.shape, 1 / len(examples.tags)) for examples in languages])
    groups = tag_groups(tagset, tags.device)
    is_right = (groups @ groups.T)[tags] > 0
    gate = signals.new_zeros(len(SIGNALS), experts.shape[1], requires_grad=True)
    optimiser = torch.optim.LBFGS([gate], max_iter=ITERATIONS, line_search_fn="strong_wolfe")

    def objective() -> Tensor:
        optimiser.zero_grad()
        logits = product_of_experts(experts, signals, gate)
        losses = logits.logsumexp(1) - logits.masked_fill(~is_right, -torch.inf).logsumexp(1)
        loss = losses @ importance / len(languages) + PENALTY * gate[1:].square().sum()
        loss.backward()
        return loss

    optimiser.step(objective)
    return gate.detach()


def shipped_gate(language: str, device: torch.device) -> Gate:
    """Return the first shipped Θ that a language had no part in."""
    fit = next(fit for fit in json.loads(SHIPPED_GATES.read_bytes()) if language not in fit["languages"].split())
    return torch.tensor([fit["weights"][signal] for signal in SIGNALS], device=device)
