"""Label propagation by Modified Adsorption (Talukdar and Crammer 2009) on a graph of tokens, types and affixes."""

from itertools import chain
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.corpus.text import Text, intern, offsets_of
from bibletensor.taggers import spelling
from bibletensor.taggers.protocol import Log, no_log

INJECTION, SMOOTHNESS, ABANDONMENT = 1.0, 0.01, 0.01  # μ1, μ2, μ3
LONGEST_AFFIX = 3
LEAST_SHARE = 0.1
SETTLED = 1e-5  # the rounds are a contraction, so they stop once no label moves by this much


class Graph(NamedTuple):
    """Undirected edges, each listed once. The tokens are the first nodes, and the types come next."""

    members: Tensor  # [edge]
    groups: Tensor  # [edge]
    weights: Tensor  # [edge] 1 / the group's size
    node_count: int


def build_graph(text: Text) -> Graph:
    """A token joins its type and nodes for the words before and after it. A type joins its affixes."""
    tokens, words = len(text.tokens), len(text.words)
    affixes = (spelling.prefixes(word, LONGEST_AFFIX) + spelling.suffixes(word, LONGEST_AFFIX) for word in text.words)
    names, ids = intern(chain([""], chain.from_iterable(affixes)))
    ids = ids[1:].to(text.device)
    present = ids.nonzero().squeeze(1)
    token_nodes = torch.arange(tokens, device=text.device)
    members = torch.cat([token_nodes.repeat(3), tokens + present // (2 * LONGEST_AFFIX)])
    groups = tokens + torch.cat(
        [
            text.tokens,
            words + text.shifted(text.tokens, -1, words),
            2 * words + 1 + text.shifted(text.tokens, 1, words),
            3 * words + 2 + ids[present],
        ]
    )
    return Graph(members, groups, 1 / groups.bincount()[groups], tokens + 3 * words + 2 + len(names))


def adsorb(graph: Graph, seeds: Tensor, rounds: int, log: Log = no_log) -> Tensor:
    """[node, tag] labels after synchronous rounds from `seeds`. The dummy label feeds no other, and is left out.

    Y_v ← (μ1 inj_v S_v + μ2 Σ_u A_vu Y_u) / (μ1 inj_v + μ2 Σ_u A_vu + μ3), A_vu = cont_v W_vu + cont_u W_uv
    """
    ends, weights = torch.cat([graph.members, graph.groups]), graph.weights.double().repeat(2)

    def by_node(values: Tensor) -> Tensor:
        return values.new_zeros(graph.node_count).index_add_(0, ends, values)

    shares = weights / by_node(weights)[ends]
    entropy, seeded = by_node(-shares * shares.log2()).clamp_(min=0), seeds.any(1)
    continuing = 1 / (2 + entropy).log2()
    injecting = (1 - continuing) * entropy.sqrt() * seeded
    lone = seeded & (entropy == 0)
    continuing, injecting = continuing.masked_fill_(lone, 0.01), injecting.masked_fill_(lone, 0.99)
    total = (continuing + injecting).clamp_(min=1)
    continuing, injecting = continuing / total, injecting / total

    affinity = (continuing[graph.members] + continuing[graph.groups]).repeat(2) * weights
    scale = 1 / (INJECTION * injecting + SMOOTHNESS * by_node(affinity) + ABANDONMENT)
    order = ends.argsort(stable=True)
    neighbours = torch.cat([graph.groups, graph.members])[order].int()
    starts = offsets_of(ends.bincount(minlength=graph.node_count))[:-1].int()
    values = (SMOOTHNESS * affinity * scale[ends])[order].to(seeds.dtype)
    injected, labels = (INJECTION * injecting * scale).to(seeds.dtype)[:, None] * seeds, seeds
    for number in range(1, rounds + 1):
        spread = torch.nn.functional.embedding_bag(neighbours, labels, starts, mode="sum", per_sample_weights=values)
        before, labels = labels, spread.add_(injected)
        if number % 10 == 0:
            change = float((labels - before).abs_().amax())
            log("propagation_change", change, number)
            if change < SETTLED:
                break
    return labels


def token_labels(labels: Tensor) -> Tensor:
    """Each row as a distribution, without the tags under LEAST_SHARE. A row with none is all 0."""
    kept = labels * (labels >= LEAST_SHARE * labels.sum(1, keepdim=True))
    return (kept / kept.sum(1, keepdim=True)).nan_to_num_(0)
