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
from bibletensor.errors import UserError
from bibletensor.projection.labels import Labels, choose_labels
from bibletensor.projection.settings import ProjectionSettings
from bibletensor.projection.voters import OneHot, VerseLabels, cast_ballots, label_verses
from bibletensor.runtime.devices import batch_elements

UNPACKED_ELEMENTS = 4  # Unpacking a link takes as much memory as this many elements of a batch.

Ballots = OneHot | Int[Tensor, "voter_token column"]


class Votes(NamedTuple):
    """The votes for one target. Those that were not asked for are None or empty."""

    by_token: Int[Tensor, "token column"] | None
    by_word: dict[str, Float[Tensor, "lower_case_word column"]]  # By voter. A full link and a full ballot give 1.
    traced: dict[str, TokenLinks]  # By voter. These are the links of the traced tokens.
    blocks: dict[str, Tensor]  # By voter. They are kept with the votes by word, for counting other ballots.
    unanimous: int  # A token has this many votes if every voter casts a full ballot across a full link.


class Projection(NamedTuple):
    """All that the voters say about a target's Bible."""

    votes: Votes
    labels: Labels

    def sentences(self) -> list[list[tuple[str, str | None]]]:
        """Return each verse's words with their labels. A word that drew no vote has None."""
        labelled = self.labels.labelled
        names = labelled.text.strings(labelled.tags, [*labelled.tagset, ""])
        return [
            [(word, name or None) for word, name in zip(words, verse_names, strict=True)]
            for words, verse_names in zip(labelled.text.sentences(), names, strict=True)
        ]


def ballots(tags: Int[Tensor, " token"], tag_count: int) -> Float[Tensor, "token tag"]:
    """Return tags as dense one-hot rows. The row of NO_TAG is all 0."""
    return (tags[:, None] == torch.arange(tag_count, device=tags.device)).float()


def multiply(block: Tensor, cast: Ballots) -> Int[Tensor, "target_token column"]:
    """Return the product of a block and one voter's ballots, in integers. It is sparse CSR if they are one-hot.

    A block has one entry in each row, so a row of the product is that entry times the row of ballots in its column.
    torch's general sparse product would need floats, and would read a whole row where this reads a byte.
    """
    partners = block.col_indices()
    if isinstance(cast, Tensor) and cast.dtype == torch.bool and cast.shape[1] == torch.int64.itemsize:
        # Eight flags are the bytes of one integer, and a weight fits a byte, so one product weighs them all.
        rows = cast.contiguous().view(torch.int64).squeeze(1).index_select(0, partners)
        return rows.mul_(block.values())[:, None].view(torch.uint8)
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
        cells = product.col_indices().long().add_(rows, alpha=totals.shape[1])
        totals.view(-1).scatter_add_(0, cells, product.values().to(totals.dtype))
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
    tokens = torch.arange(len(bible.text.tokens), device=bible.text.device)
    token_votes = None
    word_votes = {}
    traced = {}
    kept_blocks = {}
    unanimous = 0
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
        unanimous += full_vote
        product = multiply(block, cast)
        if by_token:
            if token_votes is None:
                token_votes = tokens.new_zeros(product.shape, dtype=torch.int32)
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
    return Votes(token_votes, word_votes, traced, kept_blocks, unanimous)


def project(
    tensor: AlignmentTensor,
    target: str,
    voters: Mapping[str, VerseLabels | Ballots],
    tagset: Sequence[str] | None = None,
    settings: ProjectionSettings | None = None,
    *,
    by_word: bool = True,
    traced_tokens: Int[Tensor, " traced_token"] | None = None,
) -> Projection:
    """Project any labels, such as tags or named entities, from the voters' Bibles onto a target's.

    A voter's labels are a list for each verse of `tensor.bibles[voter].text.sentences()`, or a function that gives
    that list for a verse's words. A token whose label is None abstains. A voter may also give its ballots as a matrix.
    The `tagset` defaults to the labels that are used, in alphabetical order.
    """
    if not voters:
        raise UserError("project: there are no voters. Give the labels of at least one other Bible.")
    if unknown := [name for name in (target, *voters) if name not in tensor.bibles]:
        raise UserError(f"'{unknown[0]}' is not in this tensor. Choose from: {', '.join(tensor.bibles)}.")
    cast = {name: given for name, given in voters.items() if isinstance(given, OneHot | Tensor)}
    labels = {
        name: label_verses(name, tensor.bibles[name].text, given)
        for name, given in voters.items()
        if not isinstance(given, OneHot | Tensor)
    }
    tagset = tuple(tagset or sorted({label for found in labels.values() for label in found.words if label}))
    if not tagset:
        raise UserError("project: no token has a label. If the voters give ballots, name their columns in tagset.")
    cast |= {name: cast_ballots(name, found, tagset) for name, found in labels.items()}
    settings = settings or ProjectionSettings()
    votes = count_votes(tensor, target, cast, settings, by_word=by_word, traced_tokens=traced_tokens)
    assert votes.by_token is not None
    return Projection(votes, choose_labels(tensor.bibles[target].text, votes.by_token, tagset, settings))
