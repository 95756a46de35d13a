"""Exact Viterbi decoding, a batch of sentences to a step.

Scores are logs. Emissions are `[token, tag]`, with -inf for a forbidden tag and at least one tag allowed.
Transitions have the boundary as one more tag, last. Only best scores are kept going forward: the way back
finds each choice again, for one state in a step, which costs less than an argmax over all states.
"""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor

from bibletensor.chain.packing import Batch, pack, read_steps, with_boundary
from bibletensor.corpus.text import offsets_of
from bibletensor.runtime.devices import batch_elements, parallel_map


def decode_bigrams(emissions: Tensor, transitions: Tensor, widths: Sequence[int]) -> Tensor:
    """[packed] best tags, from emissions [tag, packed] and transitions [previous, new]."""
    score = emissions.new_full((len(transitions), widths[0]), -torch.inf)
    score[-1] = 0
    history = []
    for emission in emissions.split(list(widths), 1):
        history.append(score[:, : emission.shape[1]])
        score = (history[-1][:, None] + transitions[..., None]).amax(0).add_(emission)
    state = torch.full((widths[0],), len(transitions) - 1, device=emissions.device)
    found = []
    for before in reversed(history):
        current = state[: before.shape[1]]
        found.append(current.clone())
        current.copy_((before + transitions[:, current]).max(0).indices)
    return torch.cat(found[::-1])


def bigram_viterbi(emissions: Tensor, transitions: Tensor, offsets: Tensor) -> Tensor:
    """[token] the best paths of a first-order chain."""
    bounded = with_boundary(emissions - emissions.amax(1, keepdim=True), 0, -torch.inf)
    best = offsets.new_zeros(len(bounded))
    for batch in pack(offsets, 1, 4 * batch_elements(offsets.device) // transitions.numel()):
        found = decode_bigrams(read_steps(bounded, batch), transitions, batch.widths)
        best.scatter_(0, batch.rows.clamp(max=len(emissions)), found)
    return best[:-1]


class Lattice(NamedTuple):
    """A batch's allowed tags. A node is a (packed token, tag); an arc joins nodes of neighbouring tokens.

    One step of boundaries comes before the batch's own.
    """

    widths: list[int]
    nodes: Tensor  # [node] packed token * tags + tag, rising
    variants: Tensor  # [packed]
    arc_counts: list[int]  # [step after the first]
    arc_sources: Tensor  # [arc] the earlier node
    arc_tables: Tensor  # [arc] the (variant, earlier tag, later tag) row of the transitions
    arc_targets: Tensor  # [arc] later node * tags + earlier tag
    arc_emissions: Tensor  # [arc] the later node's


def build_lattice(emissions: Tensor, variants: Tensor, widths: list[int], pair_scores: Tensor | None) -> Lattice:
    """From emissions [packed, tag], variants [packed] and pair scores [packed, tag, tag], the opening step included."""
    tags, opening = emissions.shape[1], widths[0]
    token, tag = (emissions > -torch.inf).nonzero().T.contiguous()
    nodes, sizes = token * tags + tag, token.bincount()
    first_nodes, steps = offsets_of(sizes), torch.tensor(widths, device=emissions.device)
    earlier = torch.arange(opening, len(emissions), device=steps.device) - steps[:-1].repeat_interleave(steps[1:])
    earlier = torch.nn.functional.pad(earlier, (opening, 0)).index_select(0, token)
    fan_in = sizes.index_select(0, earlier)
    fan_in[:opening] = 0
    first_arcs, later = offsets_of(fan_in), torch.repeat_interleave(fan_in)
    sources = (first_nodes.index_select(0, earlier) - first_arcs[:-1]).index_select(0, later)
    sources += torch.arange(len(later), device=later.device)
    earlier_tag = tag.index_select(0, sources)
    tables = (variants.index_select(0, token) * tags * tags + tag).index_select(0, later).add_(earlier_tag, alpha=tags)
    arc_counts = first_arcs[first_nodes[steps.cumsum(0)]].diff().tolist()
    arc_emissions = emissions.take(nodes).index_select(0, later)
    if pair_scores is not None:
        arc_emissions += pair_scores[token[later], earlier_tag, tag[later]]
    return Lattice(
        widths, nodes, variants, arc_counts, sources, tables, earlier_tag.add_(later, alpha=tags), arc_emissions
    )


def decode_trigrams(lattice: Lattice, table: Tensor) -> Tensor:
    """[packed] best tags after the opening step. `table` is [(variant, middle, new), oldest].

    `scores[node, a]` is the best score of a path that ends with the tag `a` and then the node.
    """
    tags, widths = table.shape[1], lattice.widths
    scores = table.new_full((len(lattice.nodes), tags), -torch.inf)
    scores[: widths[0], -1] = 0
    arcs = (
        v.split(lattice.arc_counts)
        for v in (lattice.arc_sources, lattice.arc_tables, lattice.arc_targets, lattice.arc_emissions)
    )
    for sources, tables, targets, gain in zip(*arcs, strict=True):
        best = scores.index_select(0, sources).add_(table.index_select(0, tables)).amax(1)
        scores.view(-1).scatter_(0, targets, best.add_(gain))

    found = torch.full_like(lattice.variants, tags - 1)
    starts = list(accumulate(widths, initial=0))
    keys, variants = torch.arange(len(found), device=found.device) * tags, lattice.variants * tags * tags
    node_at = found.new_zeros(len(found) * tags, dtype=torch.int32)
    node_at.scatter_(0, lattice.nodes, torch.arange(len(lattice.nodes), dtype=torch.int32, device=found.device))
    for step in range(len(widths) - 1, 2, -1):
        oldest, middle, new = (slice(start, start + widths[step]) for start in starts[step - 2 : step + 1])
        node = node_at.index_select(0, keys[middle] + found[middle])
        row = (variants[new] + found[new]).add_(found[middle], alpha=tags)
        found[oldest] = scores.index_select(0, node).add_(table.index_select(0, row)).argmax(1)
    return found[widths[0] :]


def trigram_viterbi(
    emissions: Tensor,
    transitions: Tensor,
    offsets: Tensor,
    variants: Tensor | None = None,
    pair_scores: Tensor | None = None,
) -> Tensor:
    """[token] the best paths of a second-order chain. The cost follows the number of allowed tag pairs.

    transitions: [oldest, middle, new], or [variant, oldest, middle, new] with
    variants: [token + sentence] the table for the step into each token, then into each sentence's end.
    pair_scores: [token, previous tag + 1, tag + 1] further scores.
    """
    token_count, tags, device = len(emissions), transitions.shape[-1], emissions.device
    tables = transitions.reshape(-1, tags, tags, tags).clone()
    tables[..., -1, -1] = 0  # the second closing step is free
    table = rearrange(tables, "variant oldest middle new -> (variant middle new) oldest").contiguous()
    bounded = with_boundary(emissions, 0, -torch.inf)
    paired = None if pair_scores is None else torch.nn.functional.pad(pair_scores, (0, 0, 0, 0, 0, 1))
    sample = bounded[:: 1 + token_count // 10_000] > -torch.inf
    arcs_per_token = max(1.0, float(sample.sum() / len(sample)) ** 2)
    batches = pack(offsets, 2, max(1, int(batch_elements(device) / (tags * arcs_per_token))))

    def decode(batch: Batch) -> Tensor:
        rows = torch.nn.functional.pad(batch.rows, (batch.widths[0], 0), value=token_count)
        chosen = torch.zeros_like(rows) if variants is None else variants.index_select(0, rows)
        own = bounded.index_select(0, rows.clamp_(max=token_count))
        pairs = None if paired is None else paired.index_select(0, rows)
        return decode_trigrams(build_lattice(own, chosen, [batch.widths[0], *batch.widths], pairs), table)

    best = offsets.new_zeros(token_count + 1)
    for batch, found in zip(batches, parallel_map(decode, batches, device), strict=True):
        best.scatter_(0, batch.rows.clamp(max=token_count), found)
    return best[:-1]
