"""Agglomerative clustering of a sparse graph, in rounds that each join all reciprocal nearest neighbours.

Only some pairs have an edge. Two clusters with e edges between them, out of n pairs, have the similarity
(mean weight of those edges) · (e / n)^DENSITY_POWER. A power of 1 would be average linkage with 0 for each missing
edge, which keeps a large paradigm in pieces, because most of its pairs were never compared.
"""

from collections.abc import Callable

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.lexicon.tables import sum_by

DENSITY_POWER = 0.2
MOST_ROUNDS = 40


def cluster(
    sizes: Int[Tensor, " node"],
    edges: Int[Tensor, "side edge"],
    weights: Float[Tensor, " edge"],
    threshold: float,
    may_join: Callable[[Int[Tensor, "side edge"]], Bool[Tensor, " edge"]],
) -> Int[Tensor, " node"]:
    """Join clusters while their similarity is over the threshold, and `may_join` allows it for their leaders.

    A cluster's leader is its node of greatest size, or the last of those. Each node's leader is returned.
    """
    node_count = len(sizes)
    nodes = torch.arange(node_count, device=edges.device)
    precedence = sizes * node_count + nodes
    clusters = nodes
    edge_counts = torch.ones_like(weights)
    for _ in range(MOST_ROUNDS):
        densities = edge_counts / clusters.bincount(minlength=node_count)[edges].prod(0)
        similarities = weights / edge_counts * densities**DENSITY_POWER
        close = (similarities > threshold).nonzero().squeeze(1)
        close = close[may_join(edges[:, close])]
        if not len(close):
            break

        # A key is a similarity's bits, and then a neighbour. So the greatest one names the nearest neighbour.
        close_edges = edges[:, close]
        keys = similarities[close].view(torch.int32).long() * node_count + close_edges.flip(0)
        best_keys = nodes.scatter_reduce(0, close_edges.flatten(), keys.flatten(), "amax")
        nearest = best_keys % node_count
        renaming = torch.where(nearest[nearest] == nodes, precedence[nearest].maximum(precedence) % node_count, nodes)
        clusters = renaming[clusters]

        # A cluster with no close neighbour is taken to be finished, which keeps later rounds small.
        lower, upper = renaming[edges].aminmax(dim=0)
        kept = ((nearest != nodes)[edges].all(0) & (lower != upper)).nonzero().squeeze(1)
        merged, groups = (lower * node_count + upper)[kept].unique(return_inverse=True)
        edges = torch.stack([merged // node_count, merged % node_count])
        weights = sum_by(groups, weights[kept], len(merged))
        edge_counts = sum_by(groups, edge_counts[kept], len(merged))
    return clusters
