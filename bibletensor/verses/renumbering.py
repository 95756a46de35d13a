"""Bringing a Bible to another's verse numbering: renumber, join what was split, bridge what was merged."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import torch
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import Text, offsets_of, ragged_range
from bibletensor.verses.matching import Judge, match_verses

LEAST_VERSES = 100  # fewer give too little evidence to overrule their numbers
NUMBER_BONUSES = (0.3, 1.0)  # nats for keeping a number: when matching by length alone, then by words too
JOINING_MARGIN = 0.5  # nats
WINDOW, LEAST_EVIDENCE = 7, -1.0  # a match is dropped where the mean evidence around it is less


def choose_pivot(bibles: Mapping[str, Bible]) -> str:
    """The Bible whose chapters end where most of the others' do."""

    def chapter_ends(bible: Bible) -> Tensor:
        return bible.ends[(bible.references // 1000).unique_consecutive(return_counts=True)[1].cumsum(0) - 1]

    ends = {name: chapter_ends(bible) for name, bible in sorted(bibles.items())}
    return max(ends, key=lambda name: sum(int(torch.isin(ends[name], other).sum()) for other in ends.values()))


def _widen(references: Tensor, matched: Tensor, evidence: Callable[[Tensor, Tensor], Tensor]) -> tuple[Tensor, Tensor]:
    """Each match's first and last verse, after it takes the unmatched verses beside it in its chapter if they fit."""
    chapters = references // 1000
    earliest = torch.nn.functional.pad(matched[:-1] + 1, (1, 0)).maximum(
        torch.searchsorted(chapters, chapters[matched])
    )
    latest = torch.nn.functional.pad(matched[1:], (0, 1), value=len(references))
    latest = latest.minimum(torch.searchsorted(chapters, chapters[matched], right=True)) - 1
    firsts, lasts = torch.stack([matched, earliest, matched, earliest]), torch.stack([matched, matched, latest, latest])
    scores = evidence(firsts, lasts)
    scores[0] += JOINING_MARGIN
    gain, choice = (scores - scores[0]).max(0, keepdim=True)
    first, last, gain = firsts.gather(0, choice)[0], lasts.gather(0, choice)[0], gain[0]
    contested, earlier_wins = last[:-1] >= first[1:], gain[:-1] >= gain[1:]
    first[1:] = torch.where(contested & earlier_wins, matched[1:], first[1:])
    last[:-1] = torch.where(contested & ~earlier_wins, matched[:-1], last[:-1])
    return first, last


def _rebuild(
    own: Bible, first: Tensor, last: Tensor, references: Tensor, ends: Tensor, changes: dict[str, int]
) -> Bible:
    order = references.argsort()
    starts = own.text.offsets[first[order]]
    lengths = own.text.offsets[last[order] + 1] - starts
    text = Text(own.text.words, own.text.tokens[ragged_range(starts, lengths)], offsets_of(lengths)).compact()
    changes = {change: count for change, count in changes.items() if count}
    return replace(own, text=text, references=references[order], ends=ends[order], renumbering=changes)


def renumber(own: Bible, pivot: Bible) -> Bible:
    """`own` in the numbering of `pivot`. Chapters that the pivot lacks keep their numbers."""
    same = torch.isin(own.references, pivot.references).nonzero().squeeze(1)
    if len(same) < LEAST_VERSES or own.digest == pivot.digest:
        return own
    judge = Judge.by_length(own, pivot, same, torch.searchsorted(pivot.references, own.references[same]))
    judge = judge.with_words(own, pivot, *match_verses(own, pivot, judge, NUMBER_BONUSES[0]))
    mine, theirs = match_verses(own, pivot, judge, NUMBER_BONUSES[1])
    first, last = _widen(own.references, mine, lambda *run: judge.pairs(judge.own.runs(*run), judge.pivot.at(theirs)))
    passages = judge.own.runs(first, last)
    start, end = _widen(pivot.references, theirs, lambda *run: judge.pairs(passages, judge.pivot.runs(*run)))
    evidence = judge.pairs(passages, judge.pivot.runs(start, end))
    around = torch.nn.functional.avg_pool1d(evidence[None], WINDOW, 1, WINDOW // 2, count_include_pad=False)[0]
    first, last, start, end = (values[around >= LEAST_EVIDENCE] for values in (first, last, start, end))

    unused = torch.ones_like(own.references, dtype=torch.bool).index_fill_(
        0, ragged_range(first, last - first + 1), False
    )
    beyond = (unused & ~torch.isin(own.references // 1000, pivot.references // 1000)).nonzero().squeeze(1)
    changes = {
        "verses renumbered": int((own.references[first] != pivot.references[start]).sum()),
        "verses joined to a neighbour": int((last - first).sum()),
        "verses that span several": int((end > start).sum()),
        "verses dropped for want of a match": int(unused.sum()) - len(beyond),
    }
    references, ends = (
        torch.cat([pivot.references[start], own.references[beyond]]),
        torch.cat([pivot.ends[end], own.ends[beyond]]),
    )
    return _rebuild(own, torch.cat([first, beyond]), torch.cat([last, beyond]), references, ends, changes)
