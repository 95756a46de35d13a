"""Exact Viterbi decoding of first- and second-order chains, with a batch of sentences to a step.

Scores are logs. A forbidden tag has the emission -inf, and every token allows at least one tag. Transitions have the
boundary as one more tag, which comes last.

No back-pointers are kept. The way back finds each choice again from the best scores, for one state in a step, which
costs less than an argmax over all states on the way forward.
"""

from itertools import accumulate
from typing import NamedTuple

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.chain.packing import Batch, pack, read_steps, with_boundary
from bibletensor.corpus.text import offsets_of
from bibletensor.runtime.devices import batch_elements, is_wide, parallel_map
from bibletensor.runtime.kernels import fused

BIGRAM_BATCH_FACTOR = 4  # A bigram step has only one large tensor, so its batches can be this much larger.
AMBIGUITY_SAMPLE = 10_000  # About this many tokens are looked at to size the batches of trigram decoding.
ELEMENTS_PER_STATE = 4  # The kernel keeps every state, allowed or not, and a sentence counts this much for each.


@fused("bibletensor.chain.kernels.viterbi", trials="bigram_trials")
def decode_bigrams(
    emissions: Float[Tensor, "tag+1 packed"], transitions: Float[Tensor, "previous new"], widths: list[int]
) -> Int[Tensor, "packed"]:
    """Find a batch's best tags by the recursion δ_i(c) = e_i(c) + max_b (δ_{i-1}(b) + A(b, c))."""
    boundary = len(transitions) - 1
    scores = emissions.new_full((len(transitions), widths[0]), -torch.inf)
    scores[boundary] = 0
    scores_before_step = []
    for emission in emissions.split(widths, 1):
        before = scores[:, : emission.shape[1]]
        scores_before_step.append(before)
        scores = (before[:, None] + transitions[..., None]).amax(0).add_(emission)

    states = torch.full((widths[0],), boundary, device=emissions.device)
    tags_by_step = []
    for before in reversed(scores_before_step):
        state = states[: before.shape[1]]
        tags_by_step.append(state.clone())
        state.copy_((before + transitions[:, state]).max(0).indices)
    return torch.cat(tags_by_step[::-1])


def bigram_viterbi(
    emissions: Float[Tensor, "token tag"], transitions: Float[Tensor, "tag+1 tag+1"], offsets: Int[Tensor, "sentence+1"]
) -> Int[Tensor, "token"]:
    """Find each sentence's best path through a first-order chain."""
    bounded = with_boundary(emissions - emissions.amax(1, keepdim=True), possible=0, impossible=-torch.inf)
    width = BIGRAM_BATCH_FACTOR * batch_elements(offsets.device) // transitions.numel()
    paths = offsets.new_zeros(len(bounded))
    for batch in pack(offsets, order=1, width=width):
        tags = decode_bigrams(read_steps(bounded, batch.rows), transitions, batch.widths)
        paths.scatter_(0, batch.rows.clamp(max=len(emissions)), tags)
    return paths[:-1]


class Lattice(NamedTuple):
    """A batch's allowed tags, after an opening step of boundaries.

    A node is an allowed tag of a token, and an arc joins two nodes of neighbouring tokens. Here `tag_count` includes
    the boundary.

    Attributes:
        widths: The number of running sentences at each step.
        nodes: `token * tag_count + tag` for each node, in rising order.
        variants: The transition table that the step into each token uses.
        arc_counts: The number of arcs into each step after the opening one.
        arc_sources: Each arc's earlier node.
        arc_transitions: Its row of the transitions, which are numbered by variant, earlier tag and later tag.
        arc_targets: The score that it sets: `later node * tag_count + earlier tag`.
        arc_emissions: The score of its later node, and of its pair of tags if there are such scores.
    """

    widths: list[int]
    nodes: Int[Tensor, "node"]
    variants: Int[Tensor, "packed"]
    arc_counts: list[int]
    arc_sources: Int[Tensor, "arc"]
    arc_transitions: Int[Tensor, "arc"]
    arc_targets: Int[Tensor, "arc"]
    arc_emissions: Float[Tensor, "arc"]


def build_lattice(
    emissions: Float[Tensor, "packed tag+1"],
    variants: Int[Tensor, "packed"],
    widths: list[int],
    pair_scores: Float[Tensor, "packed tag+1 tag+1"] | None,
) -> Lattice:
    """List a batch's nodes and arcs. All the arguments include the opening step."""
    token_count, tag_count = emissions.shape
    device = emissions.device
    opening_width = widths[0]
    step_widths = torch.tensor(widths, device=device)

    node_tokens, node_tags = (emissions > -torch.inf).nonzero().T.contiguous()
    nodes = node_tokens * tag_count + node_tags
    nodes_per_token = node_tokens.bincount()
    first_nodes = offsets_of(nodes_per_token)

    # In packed order, the token before this one lies back by the width of the step before.
    strides = step_widths[:-1].repeat_interleave(step_widths[1:])
    previous_tokens = torch.arange(opening_width, token_count, device=device) - strides
    previous_of_node = torch.nn.functional.pad(previous_tokens, (opening_width, 0)).index_select(0, node_tokens)

    # A node has an arc from every node of the token before. An opening token has one node, with no arc into it.
    arcs_per_node = nodes_per_token.index_select(0, previous_of_node)
    arcs_per_node[:opening_width] = 0
    first_arcs = offsets_of(arcs_per_node)
    later_nodes = torch.repeat_interleave(arcs_per_node)
    earlier_nodes = (first_nodes.index_select(0, previous_of_node) - first_arcs[:-1]).index_select(0, later_nodes)
    earlier_nodes += torch.arange(len(later_nodes), device=device)
    earlier_tags = node_tags.index_select(0, earlier_nodes)

    node_transitions = variants.index_select(0, node_tokens) * tag_count**2 + node_tags
    arc_transitions = node_transitions.index_select(0, later_nodes).add_(earlier_tags, alpha=tag_count)
    arc_emissions = emissions.take(nodes).index_select(0, later_nodes)
    if pair_scores is not None:
        arc_emissions += pair_scores[node_tokens[later_nodes], earlier_tags, node_tags[later_nodes]]
    return Lattice(
        widths=widths,
        nodes=nodes,
        variants=variants,
        arc_counts=first_arcs[first_nodes[step_widths.cumsum(0)]].diff().tolist(),
        arc_sources=earlier_nodes,
        arc_transitions=arc_transitions,
        arc_targets=earlier_tags.add_(later_nodes, alpha=tag_count),
        arc_emissions=arc_emissions,
    )


def _best_scores(lattice: Lattice, transitions: Float[Tensor, "row oldest"]) -> Float[Tensor, "node previous"]:
    """Score the best path that ends with each previous tag and then each node."""
    scores = transitions.new_full((len(lattice.nodes), transitions.shape[1]), -torch.inf)
    scores[: lattice.widths[0], -1] = 0
    steps = zip(
        lattice.arc_sources.split(lattice.arc_counts),
        lattice.arc_transitions.split(lattice.arc_counts),
        lattice.arc_targets.split(lattice.arc_counts),
        lattice.arc_emissions.split(lattice.arc_counts),
        strict=True,
    )
    for sources, rows, targets, emissions in steps:
        best = scores.index_select(0, sources).add_(transitions.index_select(0, rows)).amax(1)
        scores.view(-1).scatter_(0, targets, best.add_(emissions))
    return scores


def decode_trigrams(lattice: Lattice, transitions: Float[Tensor, "row oldest"]) -> Int[Tensor, "packed"]:
    """Find the best tags after the opening step, by δ_i(b, c) = e_i(c) + max_a (δ_{i-1}(a, b) + A(a, b, c)).

    The rows of `transitions` are numbered by variant, middle tag and new tag.
    """
    scores = _best_scores(lattice, transitions)
    tag_count = transitions.shape[1]
    device = transitions.device
    widths = lattice.widths
    starts = list(accumulate(widths, initial=0))

    # Every sentence ends with two boundaries, and each step back finds the tag before the two that are known.
    tags = torch.full_like(lattice.variants, tag_count - 1)
    token_keys = torch.arange(len(tags), device=device) * tag_count
    variant_rows = lattice.variants * tag_count**2
    node_of_key = tags.new_zeros(len(tags) * tag_count, dtype=torch.int32)
    node_of_key.scatter_(0, lattice.nodes, torch.arange(len(lattice.nodes), dtype=torch.int32, device=device))
    for step in range(len(widths) - 1, 2, -1):
        oldest = slice(starts[step - 2], starts[step - 2] + widths[step])
        middle = slice(starts[step - 1], starts[step - 1] + widths[step])
        new = slice(starts[step], starts[step + 1])
        nodes = node_of_key.index_select(0, token_keys[middle] + tags[middle])
        rows = (variant_rows[new] + tags[new]).add_(tags[middle], alpha=tag_count)
        tags[oldest] = scores.index_select(0, nodes).add_(transitions.index_select(0, rows)).argmax(1)
    return tags[widths[0] :]


@fused("bibletensor.chain.kernels.viterbi")
def decode_trigram_batch(
    emissions: Float[Tensor, "packed tag+1"],
    variants: Int[Tensor, "packed"],
    pair_scores: Float[Tensor, "packed tag+1 tag+1"] | None,
    transitions: Float[Tensor, "row oldest"],
    widths: list[int],
) -> Int[Tensor, "later_packed"]:
    """Find a batch's best tags after the opening step, which all the arguments include."""
    return decode_trigrams(build_lattice(emissions, variants, widths, pair_scores), transitions)


def _lattice_width(bounded: Float[Tensor, "token+1 tag+1"]) -> int:
    """Choose how many sentences go in a batch, from the number of tags that a token allows on average."""
    token_count, tag_count = bounded[:-1].shape
    allowed = bounded[:: 1 + token_count // AMBIGUITY_SAMPLE] > -torch.inf
    arcs_per_token = max(1.0, float(allowed.sum() / len(allowed)) ** 2)
    elements = tag_count * arcs_per_token
    if is_wide(bounded.device):
        elements = max(elements, ELEMENTS_PER_STATE * tag_count**2)
    return max(1, int(batch_elements(bounded.device) / elements))


def trigram_viterbi(
    emissions: Float[Tensor, "token tag"],
    transitions: Float[Tensor, "*variant oldest middle new"],
    offsets: Int[Tensor, "sentence+1"],
    variants: Int[Tensor, "token+sentence"] | None = None,
    pair_scores: Float[Tensor, "token tag+1 tag+1"] | None = None,
) -> Int[Tensor, "token"]:
    """Find each sentence's best path through a second-order chain.

    The cost follows the number of allowed pairs of neighbouring tags, so a dictionary makes decoding quick.

    Args:
        emissions: Each token's score for each tag.
        transitions: One table of scores, or several for `variants` to choose from.
        offsets: Where the sentences start, and where the last one ends.
        variants: The table for the step into each token, and then for the step into each sentence's end.
        pair_scores: Further scores at each token, by the previous tag and the token's tag.
    """
    token_count = len(emissions)
    size = transitions.shape[-1]
    tables = transitions.reshape(-1, size, size, size).clone()
    tables[..., -1, -1] = 0  # The second closing step is free.
    table = rearrange(tables, "variant oldest middle new -> (variant middle new) oldest").contiguous()
    bounded = with_boundary(emissions, possible=0, impossible=-torch.inf)
    if pair_scores is not None:
        pair_scores = torch.nn.functional.pad(pair_scores, (0, 0, 0, 0, 0, 1))

    def decode(batch: Batch) -> Int[Tensor, "packed"]:
        opening_width = batch.widths[0]
        rows = torch.nn.functional.pad(batch.rows, (opening_width, 0), value=token_count)
        chosen_tables = torch.zeros_like(rows) if variants is None else variants.index_select(0, rows)
        rows.clamp_(max=token_count)
        pairs = None if pair_scores is None else pair_scores.index_select(0, rows)
        widths = [opening_width, *batch.widths]
        return decode_trigram_batch(bounded.index_select(0, rows), chosen_tables, pairs, table, widths)

    batches = pack(offsets, order=2, width=_lattice_width(bounded))
    paths = offsets.new_zeros(token_count + 1)
    for batch, tags in zip(batches, parallel_map(decode, batches, emissions.device), strict=True):
        paths.scatter_(0, batch.rows.clamp(max=token_count), tags)
    return paths[:-1]
