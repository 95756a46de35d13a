"""Agglomerative clustering of a sparse graph, in rounds that each join all reciprocal nearest neighbours.

Only some pairs have an edge. Two clusters with e edges between them, out of n pairs, have the similarity
(mean weight of those edges) · (e / n)^DENSITY_POWER. A power of 1 would be average linkage with 0 for each missing
edge, which keeps a large paradigm in pieces, because most of its pairs were never compared.
"""

from collections.abc import Callable

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.lexicon.tables import pack_pairs, pick, select_pairs, sum_by, unpack_pairs
from bibletensor.runtime.keys import pack_key, unpack_key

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
    node_bits = node_count.bit_length()
    for _ in range(MOST_ROUNDS):
        pair_counts = torch.mul(*pick(clusters.bincount(minlength=node_count).float(), edges))
        similarities = weights / edge_counts * (edge_counts / pair_counts).log_().mul_(DENSITY_POWER).exp_()
        close = (similarities > threshold).nonzero().squeeze(1)
        close = close[may_join(select_pairs(edges, close))]
        if not len(close):
            break

        # A key is a similarity's bits, and then a neighbour. So the greatest one names the nearest neighbour.
        close_edges = select_pairs(edges, close)
        keys = pack_key(pick(similarities, close).view(torch.int32).long(), close_edges.flip(0), bits=node_bits)
        _, nearest = unpack_key(nodes.scatter_reduce(0, close_edges.flatten(), keys.flatten(), "amax"), 2, node_bits)
        leaders = pick(precedence, nearest).maximum(precedence) % node_count
        renaming = torch.where(pick(nearest, nearest) == nodes, leaders, nodes)
        clusters = pick(renaming, clusters)

        # A cluster with no close neighbour is taken to be finished, which keeps later rounds small.
        first, second = pick(renaming, edges)
        kept = (torch.logical_and(*pick(nearest != nodes, edges)) & (first != second)).nonzero().squeeze(1)
        merged, groups = pick(pack_pairs(first, second, node_bits), kept).unique(return_inverse=True)
        edges = unpack_pairs(merged, node_bits)
        weights = sum_by(groups, pick(weights, kept), len(merged))
        edge_counts = sum_by(groups, pick(edge_counts, kept), len(merged))
    return clusters
