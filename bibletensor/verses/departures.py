"""When a verse may leave its number: only on evidence that it belongs elsewhere.

A poor score under its own number is no such evidence, as a free translation or a list of names scores poorly too.
"""

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import avg_pool1d

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.references import BOOK_STEP
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.verses.matching import MATCH_BONUS, same_number_partners
from bibletensor.verses.scoring import NO_MATCH, Features, Matches, MatchScorer, Runs

# These are in nats, like all evidence.
DEPARTURE_COST = 6.0  # A sequence of verses leaves its numbers only if that gains this much in all.
CLEAR_EVIDENCE = 1.0  # Evidence is clearly for a match above this, and clearly against it below minus this.
WINDOW = 7  # A misplaced chapter is told by its mean evidence over this many verses.
WINDOWS_PER_SEARCH = 128  # This bounds the memory of a search through a long book.


def undo_weak_departures(
    bible: Bible, pivot: Bible, matches: Matches, scorer: MatchScorer, same_number_bonus: float
) -> Matches:
    """Give their own numbers back to the verses that the matching moved or left out for too little gain.

    Those between two verses that kept their numbers are judged together, so that either
    choice keeps the matches in order.
    """
    by_number = same_number_partners(bible, pivot)
    by_text = torch.full_like(by_number, NO_MATCH).index_copy_(0, matches.bible, matches.pivot)
    has_stayed = (by_text == by_number) & (by_number != NO_MATCH)
    departing = (~has_stayed).nonzero().squeeze(1)
    sequences = has_stayed.cumsum(0)[departing]
    verses = scorer.bible.of_verses(departing)

    def gains(partners: Int[Tensor, "departing"], bonus: float) -> Float[Tensor, "departing"]:
        evidence = scorer.score_pairs(verses, scorer.pivot.of_verses(partners.clamp(min=0)))
        return torch.where(partners == NO_MATCH, 0, evidence + bonus)

    advantages = gains(by_text[departing], MATCH_BONUS) - gains(by_number[departing], MATCH_BONUS + same_number_bonus)
    totals = ordered_index_add_(advantages.new_zeros(len(by_number) + 1), sequences, advantages)
    by_text[departing] = torch.where(totals[sequences] > DEPARTURE_COST, by_text[departing], by_number[departing])
    return Matches.of_partners(by_text)


def belongs_elsewhere(passages: Features, partners: Runs, pivot: Bible, scorer: MatchScorer) -> Bool[Tensor, "passage"]:
    """Tell which passages lie in a window that clearly fails its partners, and clearly fits elsewhere in their book.

    A matching that keeps the order cannot place these. They are chapters in another order, or pasted in twice.
    Other books are not searched, as one genealogy or one Gospel's story fits another's too well.
    """
    evidence = scorer.score_pairs(passages, scorer.pivot.of_runs(partners))
    is_misplaced = torch.zeros_like(evidence, dtype=torch.bool)
    if len(evidence) < WINDOW:
        return is_misplaced
    window_means = avg_pool1d(evidence[None], WINDOW, stride=1).squeeze(0)
    doubtful_starts = (window_means < -CLEAR_EVIDENCE).nonzero().squeeze(1)
    books = pivot.references // BOOK_STEP
    doubtful_books = books[partners.first[doubtful_starts + WINDOW // 2]]
    for book in doubtful_books.unique().tolist():
        # A window that starts in the book may end in the next.
        first, stop = torch.searchsorted(books, books.new_tensor([book, book + 1])).tolist()
        book_verses = scorer.pivot.of_verses(torch.arange(first, min(stop + WINDOW - 1, len(books))))
        if len(book_verses.letters) < WINDOW:
            continue
        for starts in doubtful_starts[doubtful_books == book].split(WINDOWS_PER_SEARCH):
            windows = starts[:, None] + torch.arange(WINDOW, device=starts.device)
            searched, rows = windows.unique(return_inverse=True)
            grid = scorer.score_grid(passages.of_verses(searched), book_verses)
            # The axes are a window here, a window of the book, and the position in both.
            along_windows = grid[rows].unfold(2, WINDOW, 1).diagonal(dim1=1, dim2=3)
            fits_elsewhere = (along_windows.mean(2) > CLEAR_EVIDENCE).any(1)
            is_misplaced[windows[fits_elsewhere]] = True
    # A window may reach past the end of a misplaced chapter, to verses that fit where they are.
    return is_misplaced & (evidence < CLEAR_EVIDENCE)
