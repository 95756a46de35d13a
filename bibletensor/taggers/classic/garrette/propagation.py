"""Label propagation by Modified Adsorption (Talukdar and Crammer 2009) on a graph of tokens, types and affixes."""

from itertools import chain
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.text import Text, intern, offsets_of
from bibletensor.features import spelling
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.protocol import Log, no_log

INJECTION = 1.0  # μ1 weighs a node's own seed.
SMOOTHNESS = 0.01  # μ2 weighs its neighbours.
ABANDONMENT = 0.01  # μ3 weighs having no label.
LONE_SEED_CONTINUING = 0.01  # A seed with one edge has no entropy, and takes these two probabilities instead.
LONE_SEED_INJECTING = 0.99
LONGEST_AFFIX = 3
LEAST_SHARE = 0.1  # A token loses the tags that have under this share of its labels.
CHECKED_ROUNDS = 10  # The change is read back from the device once in this many rounds.
SETTLED = 1e-5  # The rounds are a contraction, so they stop once no label moves by this much.


class Graph(NamedTuple):
    """Undirected edges, each listed once. The tokens are the first nodes, and the types come next.

    Attributes:
        members: The token or type at one end of each edge.
        groups: The node at the other end, which stands for something that its members share.
        weights: 1 over the number of that group's members.
        node_count: The number of nodes.
    """

    members: Int[Tensor, "edge"]
    groups: Int[Tensor, "edge"]
    weights: Float[Tensor, "edge"]
    node_count: int


def build_graph(text: Text) -> Graph:
    """Join each token to its type and to nodes for the words before and after it, and each type to its affixes."""
    token_count = len(text.tokens)
    word_count = len(text.words)
    affixes = (spelling.prefixes(word, LONGEST_AFFIX) + spelling.suffixes(word, LONGEST_AFFIX) for word in text.words)
    affix_names, affix_ids = intern(chain([""], chain.from_iterable(affixes)))
    affix_ids = affix_ids[1:].to(text.device).view(word_count, 2 * LONGEST_AFFIX)
    affixed_words, affix_slots = affix_ids.nonzero().T

    # These are the first nodes of each kind. A sentence's edge counts as one more neighbouring word.
    first_type = token_count
    first_previous = first_type + word_count
    first_next = first_previous + word_count + 1
    first_affix = first_next + word_count + 1

    tokens = torch.arange(token_count, device=text.device)
    members = torch.cat([tokens, tokens, tokens, first_type + affixed_words])
    groups = torch.cat(
        [
            first_type + text.tokens,
            first_previous + text.shifted(text.tokens, -1, word_count),
            first_next + text.shifted(text.tokens, 1, word_count),
            first_affix + affix_ids[affixed_words, affix_slots],
        ]
    )
    return Graph(members, groups, 1 / groups.bincount()[groups], first_affix + len(affix_names))


class _Walk(NamedTuple):
    """The probabilities that a random walk goes on from a node, and that it stops there with the node's seed."""

    continuing: Float[Tensor, "node"]
    injecting: Float[Tensor, "node"]


def _walk_probabilities(entropy: Float[Tensor, "node"], is_seed: Bool[Tensor, "node"]) -> _Walk:
    """Let walks pass less often through a node whose edges have a high entropy H, in bits.

    c = 1 / log2(2 + H), and d = (1 - c) √H for a seed or else 0. The two are divided by max(c + d, 1).
    """
    continuing = 1 / (2 + entropy).log2()
    injecting = torch.where(is_seed, (1 - continuing) * entropy.sqrt(), 0)
    is_lone_seed = is_seed & (entropy == 0)
    continuing.masked_fill_(is_lone_seed, LONE_SEED_CONTINUING)
    injecting.masked_fill_(is_lone_seed, LONE_SEED_INJECTING)
    total = (continuing + injecting).clamp_(min=1)
    return _Walk(continuing / total, injecting / total)


def adsorb(graph: Graph, seeds: Float[Tensor, "node tag"], rounds: int, log: Log = no_log) -> Float[Tensor, "node tag"]:
    """Spread the seeds S over the graph, in synchronous rounds that start from Y = S.

        Y_v ← (μ1 inj_v S_v + μ2 Σ_u A_vu Y_u) / (μ1 inj_v + μ2 Σ_u A_vu + μ3),   A_vu = (cont_v + cont_u) W_vu,

    where W holds the edges' weights. The paper's dummy label feeds no other, so it is left out.
    """
    # From here on, each edge is listed once from either end.
    ends = torch.cat([graph.members, graph.groups])
    weights = graph.weights.double().repeat(2)

    def sum_by_node(values: Float[Tensor, "end"]) -> Float[Tensor, "node"]:
        return ordered_index_add_(values.new_zeros(graph.node_count), ends, values)

    shares = weights / sum_by_node(weights)[ends]
    entropy = sum_by_node(-shares * shares.log2()).clamp_(min=0)
    walk = _walk_probabilities(entropy, is_seed=seeds.any(1))
    affinity = (walk.continuing[graph.members] + walk.continuing[graph.groups]).repeat(2) * weights
    scale = 1 / (INJECTION * walk.injecting + SMOOTHNESS * sum_by_node(affinity) + ABANDONMENT)
    injected = (INJECTION * walk.injecting * scale).to(seeds.dtype)[:, None] * seeds

    # A round is a sparse product, which `embedding_bag` adds up in a fixed order.
    by_node = ends.argsort(stable=True)
    neighbours = torch.cat([graph.groups, graph.members])[by_node].int()
    starts = offsets_of(ends.bincount(minlength=graph.node_count))[:-1].int()
    factors = (SMOOTHNESS * affinity * scale[ends])[by_node].to(seeds.dtype)
    labels = seeds
    for number in range(1, rounds + 1):
        before = labels
        labels = torch.nn.functional.embedding_bag(neighbours, before, starts, mode="sum", per_sample_weights=factors)
        labels += injected
        if number % CHECKED_ROUNDS == 0:
            change = float((labels - before).abs_().amax())
            log("propagation_change", change, number)
            if change < SETTLED:
                break
    return labels


def token_labels(labels: Float[Tensor, "token tag"]) -> Float[Tensor, "token tag"]:
    """Drop each token's weak labels, and scale the rest to sum to 1. A token with no label keeps a row of zeros."""
    kept = labels.masked_fill(labels < LEAST_SHARE * labels.sum(1, keepdim=True), 0)
    return (kept / kept.sum(1, keepdim=True)).nan_to_num_(0)
