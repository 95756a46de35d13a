"""The one vote: the product of the alignment tensor and the voters' ballots.

Let A_v be the [target token, voter token] block of voter v, and B_v its [voter token, column] ballots. A column is
most often a tag. Let W be the one-hot [target token, word] matrix of the target's lower-case words. Then

    votes by token             = Σ_v A_v B_v
    votes by word, from v      = Wᵀ A_v B_v

The first is the vote of Agić, Hovy and Søgaard (2015), "If all you have is a bit of the Bible". All entries are whole
numbers, so the sums are exact in any order and on any device.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor

from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.tensor import AlignmentTensor, TokenLinks
from bibletensor.projection.labels import Labels, choose_labels
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.projection.voters import OneHot
from bibletensor.runtime.devices import batch_elements

UNPACKED_ELEMENTS = 4  # Unpacking a link takes as much memory as this many elements of a batch.

Ballots = OneHot | Int[Tensor, "voter_token column"]


class Votes(NamedTuple):
    """The votes for one target. Those that were not asked for are None or empty."""

    by_token: Int[Tensor, "token column"] | None
    by_word: dict[str, Float[Tensor, "lower_case_word column"]]  # By voter. A full link and a full ballot give 1.
    traced: dict[str, TokenLinks]  # By voter. These are the links of the traced tokens.
    blocks: dict[str, Tensor]  # By voter. They are kept with the votes by word, for counting other ballots.


class Projection(NamedTuple):
    """All that the voters say about a target's Bible."""

    votes: Votes
    labels: Labels


def ballots(tags: Int[Tensor, " token"], tag_count: int) -> Float[Tensor, "token tag"]:
    """Return tags as dense one-hot rows. The row of NO_TAG is all 0."""
    return (tags[:, None] == torch.arange(tag_count, device=tags.device)).float()


def multiply(block: Tensor, cast: Ballots) -> Int[Tensor, "target_token column"]:
    """Return the product of a block and one voter's ballots, in int32. It is sparse CSR if they are one-hot.

    A block has one entry in each row, so a row of the product is that entry times the row of ballots in its column.
    torch's general sparse product would need floats, and would read a whole row where this reads a byte.
    """
    partners = block.col_indices()
    weights = block.values().int()
    if not isinstance(cast, OneHot):
        return cast.index_select(0, partners).to(torch.int32).mul_(weights[:, None])
    if cast.values is not None:
        weights = weights * cast.values.index_select(0, partners)
    columns = cast.columns.index_select(0, partners).int()
    shape = (len(partners), cast.width)
    return torch.sparse_csr_tensor(block.crow_indices(), columns, weights, shape, check_invariants=False)


def _add_rows(totals: Int[Tensor, "row column"], rows: Int[Tensor, " target_token"], product: Tensor) -> None:
    """Add each row of a product to the given row of the totals."""
    if product.layout == torch.sparse_csr:
        cells = torch.add(product.col_indices(), rows, alpha=totals.shape[1])
        totals.view(-1).index_add_(0, cells, product.values().to(totals.dtype))
    else:
        totals.index_add_(0, rows, product.to(totals.dtype))


def _unpack_in_groups(tensor: AlignmentTensor, target: str, voters: Sequence[str], mutual: bool) -> Iterator[Tensor]:
    """Give each voter's block. A GPU unpacks many at once, and a CPU as many as fit its cache."""
    tokens = tensor.bibles[target].text.tokens
    step = max(1, batch_elements(tokens.device) // (UNPACKED_ELEMENTS * max(1, len(tokens))))
    for start in range(0, len(voters), step):
        yield from tensor.blocks(target, voters[start : start + step], mutual)


def count_votes(
    tensor: AlignmentTensor,
    target: str,
    voters: Mapping[str, Ballots],
    settings: ProjectionSettings,
    *,
    by_token: bool = True,
    by_word: bool = True,
    traced_tokens: Int[Tensor, " traced_token"] | None = None,
    blocks: Mapping[str, Tensor] | None = None,
) -> Votes:
    """Count each voter's ballots across its links to the target. Their blocks are unpacked, unless they are given.

    The votes by token are summed over the voters, so for those all ballots must have the same columns.
    """
    bible = tensor.bibles[target]
    tokens = torch.arange(len(bible.text.tokens), dtype=torch.int32, device=bible.text.device)
    token_votes = None
    word_votes = {}
    traced = {}
    kept_blocks = {}
    mutual = settings.links == "intersect"
    if blocks is None:
        in_turn = _unpack_in_groups(tensor, target, list(voters), mutual)
    else:
        in_turn = (blocks[voter] for voter in voters)
    for (voter, cast), block in zip(voters.items(), in_turn, strict=True):
        if traced_tokens is not None:
            traced[voter] = TokenLinks.of(block, traced_tokens)
        full_vote = cast.full_value if isinstance(cast, OneHot) else 1
        if settings.vote == "weighted":
            full_vote *= FULL_WEIGHT
        else:
            block.values().clamp_(max=1)
        product = multiply(block, cast)
        if by_token:
            if token_votes is None:
                token_votes = tokens.new_zeros(product.shape)
            if isinstance(cast, OneHot):
                _add_rows(token_votes, tokens, product)
            else:
                token_votes += product
        if by_word:
            words = bible.lower_case
            totals = words.tokens.new_zeros(len(words.words), product.shape[1])
            _add_rows(totals, words.tokens, product)
            word_votes[voter] = totals / full_vote
            kept_blocks[voter] = block
    return Votes(token_votes, word_votes, traced, kept_blocks)


def project(
    tensor: AlignmentTensor,
    target: str,
    voters: Mapping[str, Ballots],
    tagset: tuple[str, ...],
    settings: ProjectionSettings,
    *,
    by_word: bool = True,
    traced_tokens: Int[Tensor, " traced_token"] | None = None,
) -> Projection:
    """Count the votes of one or more voters for the tags of a target's tokens, and label its Bible by them."""
    votes = count_votes(tensor, target, voters, settings, by_word=by_word, traced_tokens=traced_tokens)
    assert votes.by_token is not None
    return Projection(votes, choose_labels(tensor.bibles[target].text, votes.by_token.float(), tagset, settings))
