"""Bringing a Bible to the pivot's verse numbering: renumber, join what was split, and bridge what was merged."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn.functional import pad

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import offsets_of, ragged_range
from bibletensor.runtime.memory import HOST
from bibletensor.verses.departures import belongs_elsewhere, undo_weak_departures
from bibletensor.verses.losses import UNMATCHED, verse_problems
from bibletensor.verses.matching import match_verses, same_number_partners
from bibletensor.verses.pivot import chapters_of
from bibletensor.verses.scoring import Features, Matches, MatchScorer, Runs
from bibletensor.verses.word_list import learn_word_list

LEAST_SHARED_VERSES = 100  # Fewer give too little evidence to overrule their numbers.
# These are in nats, like all evidence.
NUMBER_BONUS_BY_LENGTH = 0.3  # A match gains this for keeping its number, while only lengths are known.
NUMBER_BONUS_BY_WORDS = 1.0  # It gains this once words are known too.
JOINING_MARGIN = 0.5  # A verse joins its neighbour only if that gains this much.


class Renumbering(NamedTuple):
    """Where a Bible's verses go. Each passage is a run of its verses, and the passages' references rise."""

    first: Int[Tensor, "passage"]  # The index of the passage's first verse in the Bible.
    last: Int[Tensor, "passage"]
    references: Int[Tensor, "passage"]  # The pivot's first verse that it translates.
    ends: Int[Tensor, "passage"]  # The pivot's last one.
    is_bridged: Bool[Tensor, "passage"]  # Whether it was matched to several verses of the pivot.


def find_renumbering(bible: Bible, pivot: Bible) -> Renumbering:
    """Find each verse's place in the pivot's numbering. A verse that matches nothing is in no passage.

    Verses that the pivot lacks keep their numbers, and so does a Bible that shares too few numbers with it.
    Verses are matched on the host, so that a Bible has one numbering whatever the device.
    """
    found = _find_on_host(bible.to(HOST), pivot.to(HOST))
    return Renumbering(*(field.to(bible.text.device) for field in found))


def _find_on_host(bible: Bible, pivot: Bible) -> Renumbering:
    """Match by length, learn words from that, and match again."""
    same_numbers = Matches.of_partners(same_number_partners(bible, pivot))
    if len(same_numbers.bible) < LEAST_SHARED_VERSES or bible.digest == pivot.digest:
        return _unchanged(bible, torch.arange(len(bible.references)))
    by_length = MatchScorer.by_length(bible, pivot, same_numbers)
    matches = match_verses(bible, pivot, by_length, NUMBER_BONUS_BY_LENGTH)
    by_words = by_length.with_words(learn_word_list(bible, pivot, *matches.sample()), matches)
    return _with_unclaimed_numbers(bible, pivot, _match_passages(bible, pivot, by_words))


def _with_unclaimed_numbers(bible: Bible, pivot: Bible, matched: Renumbering) -> Renumbering:
    """Add the unmatched verses whose numbers the pivot lacks and no passage covers. Another source may have them."""
    passages_begun = torch.searchsorted(matched.references, bible.ends, right=True)
    passages_ended = torch.searchsorted(matched.ends, bible.references)
    is_unclaimed = (passages_begun == passages_ended) & ~torch.isin(bible.references, pivot.references)
    beyond = _unchanged(bible, (is_unclaimed & _is_left_out(bible, matched)).nonzero().squeeze(1))
    order = torch.cat([matched.references, beyond.references]).argsort()
    return Renumbering(*(torch.cat(fields)[order] for fields in zip(matched, beyond, strict=True)))


def _unchanged(bible: Bible, verses: Int[Tensor, "passage"]) -> Renumbering:
    is_bridged = torch.zeros_like(verses, dtype=torch.bool)
    return Renumbering(verses, verses, bible.references[verses], bible.ends[verses], is_bridged)


def _is_left_out(bible: Bible, renumbering: Renumbering) -> Bool[Tensor, "verse"]:
    used = ragged_range(renumbering.first, renumbering.last - renumbering.first + 1)
    return torch.ones_like(bible.references, dtype=torch.bool).index_fill_(0, used, False)


def _match_passages(bible: Bible, pivot: Bible, scorer: MatchScorer) -> Renumbering:
    """Match verses by lengths and words, widen the matches, and drop the passages that belong elsewhere."""
    by_text = match_verses(bible, pivot, scorer, NUMBER_BONUS_BY_WORDS)
    matches = undo_weak_departures(bible, pivot, by_text, scorer, NUMBER_BONUS_BY_WORDS)

    def score_runs(runs: Runs, chosen: Int[Tensor, "chosen"]) -> Float[Tensor, "option chosen"]:
        return scorer.score_pairs(scorer.bible.of_runs(runs), scorer.pivot.of_verses(matches.pivot[chosen]))

    def score_pivot_runs(runs: Runs, chosen: Int[Tensor, "chosen"]) -> Float[Tensor, "option chosen"]:
        return scorer.score_pairs(passages.of_verses(chosen), scorer.pivot.of_runs(runs))

    runs = _widen(bible, matches.bible, score_runs)
    passages: Features = scorer.bible.of_runs(runs)
    pivot_runs = _with_declared_bridges(bible, pivot, matches, _widen(pivot, matches.pivot, score_pivot_runs))
    is_kept = ~belongs_elsewhere(passages, pivot_runs, pivot, scorer)
    return Renumbering(
        first=runs.first[is_kept],
        last=runs.last[is_kept],
        references=pivot.references[pivot_runs.first[is_kept]],
        ends=pivot.ends[pivot_runs.last[is_kept]],
        is_bridged=(pivot_runs.last > pivot_runs.first)[is_kept],
    )


def _with_declared_bridges(bible: Bible, pivot: Bible, matches: Matches, pivot_runs: Runs) -> Runs:
    """Let a verse that its file numbers like `4-6` cover those of the pivot's, if it was matched to one of them."""
    declared_first = torch.searchsorted(pivot.references, bible.references[matches.bible])
    declared_last = torch.searchsorted(pivot.references, bible.ends[matches.bible], right=True) - 1
    is_as_declared = (declared_first <= matches.pivot) & (matches.pivot <= declared_last)
    earliest, latest = _unmatched_around(matches.pivot, len(pivot.references))
    least_first = torch.where(is_as_declared, declared_first.maximum(earliest), matches.pivot)
    least_last = torch.where(is_as_declared, declared_last.minimum(latest), matches.pivot)

    # A neighbour that was widened into a declared bridge gives way.
    earliest = pad(least_last[:-1] + 1, (1, 0))
    first = pivot_runs.first.minimum(least_first).maximum(earliest)
    latest = pad(first[1:], (0, 1), value=len(pivot.references)) - 1
    return Runs(first, pivot_runs.last.maximum(least_last).minimum(latest))


def _unmatched_around(matched: Int[Tensor, "match"], verse_count: int) -> Runs:
    """Return each matched verse with the unmatched ones on both sides of it."""
    return Runs(first=pad(matched[:-1] + 1, (1, 0)), last=pad(matched[1:], (0, 1), value=verse_count) - 1)


def _widen(bible: Bible, matched: Int[Tensor, "match"], score: Callable[[Runs, Tensor], Tensor]) -> Runs:
    """Let each matched verse take the unmatched verses beside it in its chapter, where that fits its partner better."""
    chapters = chapters_of(bible.references)
    chapter_starts = torch.searchsorted(chapters, chapters[matched])
    chapter_stops = torch.searchsorted(chapters, chapters[matched], right=True)
    available = _unmatched_around(matched, len(chapters))
    earliest = torch.maximum(available.first, chapter_starts)
    latest = torch.minimum(available.last, chapter_stops - 1)

    # The four options are the verse alone, with those before it, with those after it, and with both.
    options = Runs(torch.stack([matched, earliest, matched, earliest]), torch.stack([matched, matched, latest, latest]))
    have_choice = (earliest < latest).nonzero().squeeze(1)  # Only these few are scored.
    scores = torch.zeros(options.first.shape, device=matched.device)
    scores[:, have_choice] = score(Runs(options.first[:, have_choice], options.last[:, have_choice]), have_choice)
    scores[0] += JOINING_MARGIN
    gains, choices = (scores - scores[0]).max(0)
    first = options.first.gather(0, choices[None]).squeeze(0)
    last = options.last.gather(0, choices[None]).squeeze(0)

    # Verses that two neighbouring matches both want go to the one that gains more.
    is_contested = last[:-1] >= first[1:]
    earlier_wins = gains[:-1] >= gains[1:]
    first[1:] = torch.where(is_contested & earlier_wins, matched[1:], first[1:])
    last[:-1] = torch.where(is_contested & ~earlier_wins, matched[:-1], last[:-1])
    return Runs(first, last)


def renumber(bible: Bible, pivot: Bible, file: str = "") -> Bible:
    """Return the Bible in the pivot's numbering. Dropped verses join its problems, under the name of its `file`."""
    renumbering = find_renumbering(bible, pivot)
    dropped = _is_left_out(bible, renumbering).nonzero().squeeze(1)
    counts = {
        "verses renumbered": int((bible.references[renumbering.first] != renumbering.references).sum()),
        "verses joined to a neighbour": int((renumbering.last - renumbering.first).sum()),
        "verses that span several": int(renumbering.is_bridged.sum()),
        UNMATCHED: len(dropped),
    }
    if not any(counts.values()) and torch.equal(renumbering.ends, bible.ends):
        return bible
    starts = bible.text.offsets[renumbering.first]
    lengths = bible.text.offsets[renumbering.last + 1] - starts
    text = replace(bible.text, tokens=bible.text.tokens[ragged_range(starts, lengths)], offsets=offsets_of(lengths))
    return replace(
        bible,
        text=text.compact(),
        references=renumbering.references,
        ends=renumbering.ends,
        renumbering={change: count for change, count in counts.items() if count},
        problems=[*bible.problems, *verse_problems(bible, dropped, UNMATCHED, file)],
    )
