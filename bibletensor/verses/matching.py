"""Which verse of a Bible is which of the pivot's: within each book, the best matching that keeps their order."""

from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import BOOKS, reference
from bibletensor.verses.pivot import chapters_of
from bibletensor.verses.scoring import NO_MATCH, Matches, MatchScorer, Runs

MATCH_BONUS = 5.5  # This outweighs the worst evidence, so a verse goes unmatched only to make room for better matches.
PADDING_GAIN = -1  # A match that loses is never made.
ANCHOR_REACH = 3  # An anchor's evidence is averaged with that of this many verses on each side.
ANCHOR_SHARE = 0.5  # That, its own and its two neighbours' must each be this share of the most that a match can have.


def best_monotone_matching(gains: Float[Tensor, "gap row column"]) -> Int[Tensor, "gap row"]:
    """Give each row a column or NO_MATCH, so that no two matches cross and the sum of their gains is greatest.

    This is the algorithm of Needleman and Wunsch (1970) with free gaps. For the first r rows and first c columns,

        best[r, c] = max(best[r - 1, c - 1] + gain[r, c], best[r - 1, c], best[r, c - 1])

    The last term is a running maximum along the row, so each row of all the gaps takes one vectorised step.
    """
    gap_count, row_count, column_count = gains.shape
    best = gains.new_zeros(gap_count, column_count + 1)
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

    columns_left = torch.full((gap_count, 1), column_count, dtype=torch.int32, device=gains.device)
    columns = []
    are_matched = []
    for row_origins, is_match in reversed(rows):
        origin = row_origins.gather(1, columns_left)
        are_matched.append(is_match.view(torch.int8).gather(1, origin))
        columns_left = origin - are_matched[-1]
        columns.append(columns_left)
    return torch.where(torch.cat(are_matched, 1).bool(), torch.cat(columns, 1), NO_MATCH).flip(1).long()


def same_number_partners(bible: Bible, pivot: Bible) -> Int[Tensor, "verse"]:
    """Give each verse the index of the pivot's verse of its number, or NO_MATCH."""
    partners = torch.searchsorted(pivot.references, bible.references)
    return partners.masked_fill_(~torch.isin(bible.references, pivot.references), NO_MATCH)


def _chapter_sizes(bible: Bible) -> Int[Tensor, "verse"]:
    _, chapters, sizes = chapters_of(bible.references).unique_consecutive(return_inverse=True, return_counts=True)
    return sizes[chapters]


def _find_anchors(bible: Bible, pivot: Bible, scorer: MatchScorer) -> Matches:
    """Find the verses that surely keep their numbers: those that fit well, between others that fit well too.

    A chapter that has not the pivot's number of verses has no anchor, since a list of names fits well even if shifted.
    """
    same_numbers = Matches.of_partners(same_number_partners(bible, pivot))
    evidence = scorer.score_pairs(
        scorer.bible.of_verses(same_numbers.bible), scorer.pivot.of_verses(same_numbers.pivot)
    )
    is_uneven = _chapter_sizes(bible)[same_numbers.bible] != _chapter_sizes(pivot)[same_numbers.pivot]
    evidence.masked_fill_(is_uneven, -torch.inf)
    # Each verse is judged with those around it. The padding is never an anchor.
    windows = pad(evidence, (ANCHOR_REACH, ANCHOR_REACH), value=-torch.inf).unfold(0, 2 * ANCHOR_REACH + 1, 1)
    nearest = windows[:, ANCHOR_REACH - 1 : ANCHOR_REACH + 2]
    is_anchor = torch.minimum(windows.mean(1), nearest.amin(1)) > ANCHOR_SHARE * scorer.most_evidence
    return Matches(same_numbers.bible[is_anchor], same_numbers.pivot[is_anchor])


def _gaps(bible: Bible, anchors: Int[Tensor, "anchor"]) -> Runs:
    """Return the runs of verses that lie between anchors and the edges of books. Most of them are empty."""
    openings = [reference(book, 1, 0) for book in range(1, len(BOOKS) + 2)]
    book_offsets = torch.searchsorted(bible.references, bible.references.new_tensor(openings))
    starts = torch.cat([book_offsets[:-1], anchors + 1]).sort().values
    stops = torch.cat([book_offsets[1:], anchors]).sort().values
    return Runs(first=starts, last=stops - 1)


class _PaddedGaps(NamedTuple):
    """The verses of some gaps, each gap padded to the longest."""

    verses: Int[Tensor, "gap verse"]  # Padding has the index 0.
    is_verse: Bool[Tensor, "gap verse"]

    @classmethod
    def of(cls, gaps: Runs, chosen: Int[Tensor, "gap"]) -> Self:
        sizes = gaps.sizes[chosen]
        positions = torch.arange(int(sizes.max()), device=sizes.device)
        is_verse = positions < sizes[:, None]
        return cls(torch.where(is_verse, gaps.first[chosen, None] + positions, 0), is_verse)


def match_verses(bible: Bible, pivot: Bible, scorer: MatchScorer, same_number_bonus: float) -> Matches:
    """Match verses one to one. A match gains the scorer's evidence, and a bonus in nats if it keeps its number.

    Only the gaps between anchors are searched. A book that is numbered in another way is one gap.
    """
    anchors = _find_anchors(bible, pivot, scorer)
    bible_gaps = _gaps(bible, anchors.bible)
    pivot_gaps = _gaps(pivot, anchors.pivot)
    shared_gaps = (torch.minimum(bible_gaps.sizes, pivot_gaps.sizes) > 0).nonzero().squeeze(1)
    size_classes = torch.maximum(bible_gaps.sizes, pivot_gaps.sizes)[shared_gaps].log2().long()

    partners = torch.full_like(bible.references, NO_MATCH).index_copy_(0, anchors.bible, anchors.pivot)
    for size_class in size_classes.unique().tolist():
        gaps = shared_gaps[size_classes == size_class]
        rows = _PaddedGaps.of(bible_gaps, gaps)
        columns = _PaddedGaps.of(pivot_gaps, gaps)
        gains = scorer.score_grid(scorer.bible.of_verses(rows.verses), scorer.pivot.of_verses(columns.verses))
        has_same_number = bible.references[rows.verses][:, :, None] == pivot.references[columns.verses][:, None, :]
        gains.add_(MATCH_BONUS).add_(has_same_number, alpha=same_number_bonus)
        gains.masked_fill_(~(rows.is_verse[:, :, None] & columns.is_verse[:, None, :]), PADDING_GAIN)
        chosen = best_monotone_matching(gains)
        # Padding has the first verse's index and no match, so the greatest of what is written there is its own.
        found = columns.verses.gather(1, chosen.clamp(min=0)).masked_fill_(chosen == NO_MATCH, NO_MATCH)
        partners.scatter_reduce_(0, rows.verses.flatten(), found.flatten(), "amax")
    return Matches.of_partners(partners)
