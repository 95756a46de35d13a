"""Which verse of a Bible is which of the pivot's: within each book, the best matching that keeps their order."""

from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import BOOKS, reference
from bibletensor.verses.scoring import NO_MATCH, Matches, MatchScorer

MATCH_BONUS = 5.5  # This outweighs the worst evidence, so a verse goes unmatched only to make room for better matches.
PADDING_GAIN = -1  # A match that loses is never made.
SIZE_CLASSES_PER_DOUBLING = 2  # Books of like size are matched together, with little padding.


def best_monotone_matching(gains: Float[Tensor, "book row column"]) -> Int[Tensor, "book row"]:
    """Give each row a column or NO_MATCH, so that no two matches cross and the sum of their gains is greatest.

    This is the algorithm of Needleman and Wunsch (1970) with free gaps. For the first r rows and first c columns,

        best[r, c] = max(best[r - 1, c - 1] + gain[r, c], best[r - 1, c], best[r, c - 1])

    The last term is a running maximum along the row, so each row of all the books takes one vectorised step.
    """
    book_count, row_count, column_count = gains.shape
    best = gains.new_zeros(book_count, column_count + 1)
    with_match = torch.full_like(best, -torch.inf)
    origins = torch.empty_like(best, dtype=torch.int64)
    diagonal = best[:, :-1]
    matching = with_match[:, 1:]
    all_origins = gains.new_empty(row_count, *best.shape, dtype=torch.int32)
    all_matches = torch.empty_like(all_origins, dtype=torch.bool)
    rows = list(zip(all_origins, all_matches, strict=True))
    for row_gains, (row_origins, is_match) in zip(gains.unbind(1), rows, strict=True):
        torch.add(diagonal, row_gains, out=matching)
        torch.gt(with_match, best, out=is_match)
        torch.cummax(torch.maximum(with_match, best), 1, out=(best, origins))
        row_origins.copy_(origins)

    columns_left = torch.full((book_count, 1), column_count, dtype=torch.int32, device=gains.device)
    columns = []
    are_matched = []
    for row_origins, is_match in reversed(rows):
        origin = row_origins.gather(1, columns_left)
        are_matched.append(is_match.view(torch.int8).gather(1, origin))
        columns_left = origin - are_matched[-1]
        columns.append(columns_left)
    return torch.where(torch.cat(are_matched, 1).bool(), torch.cat(columns, 1), NO_MATCH).flip(1).long()


class _PaddedBooks(NamedTuple):
    """The verses of some books, each book padded to the longest."""

    verses: Int[Tensor, "book verse"]  # Padding has the index 0.
    is_verse: Bool[Tensor, "book verse"]


def _book_offsets(bible: Bible) -> Int[Tensor, "book+1"]:
    """Return where each of the 66 books starts among the Bible's verses, and where the last one ends."""
    openings = [reference(book, 1, 0) for book in range(1, len(BOOKS) + 2)]
    return torch.searchsorted(bible.references, bible.references.new_tensor(openings))


def _padded_books(offsets: Int[Tensor, "book+1"], books: Int[Tensor, "chosen"]) -> _PaddedBooks:
    sizes = offsets.diff()[books]
    positions = torch.arange(int(sizes.max()), device=offsets.device)
    is_verse = positions < sizes[:, None]
    return _PaddedBooks(torch.where(is_verse, offsets[books, None] + positions, 0), is_verse)


def match_verses(bible: Bible, pivot: Bible, scorer: MatchScorer, same_number_bonus: float) -> Matches:
    """Match verses one to one. A match gains the scorer's evidence, and a bonus in nats if it keeps its number."""
    bible_offsets = _book_offsets(bible)
    pivot_offsets = _book_offsets(pivot)
    shared_books = (torch.minimum(bible_offsets.diff(), pivot_offsets.diff()) > 0).nonzero().squeeze(1)
    sizes = torch.maximum(bible_offsets.diff(), pivot_offsets.diff())[shared_books]
    size_classes = (SIZE_CLASSES_PER_DOUBLING * sizes.log2()).long()

    partners = torch.full_like(bible.references, NO_MATCH)
    for size_class in size_classes.unique().tolist():
        books = shared_books[size_classes == size_class]
        rows = _padded_books(bible_offsets, books)
        columns = _padded_books(pivot_offsets, books)
        gains = scorer.score_grid(scorer.bible.of_verses(rows.verses), scorer.pivot.of_verses(columns.verses))
        has_same_number = bible.references[rows.verses][:, :, None] == pivot.references[columns.verses][:, None, :]
        gains.add_(MATCH_BONUS).add_(has_same_number, alpha=same_number_bonus)
        gains.masked_fill_(~(rows.is_verse[:, :, None] & columns.is_verse[:, None, :]), PADDING_GAIN)
        chosen = best_monotone_matching(gains)
        # Padding has the first verse's index and no match, so the greatest of what is written there is its own.
        found = columns.verses.gather(1, chosen.clamp(min=0)).masked_fill_(chosen == NO_MATCH, NO_MATCH)
        partners.scatter_reduce_(0, rows.verses.flatten(), found.flatten(), "amax")
    return Matches.of_partners(partners)
