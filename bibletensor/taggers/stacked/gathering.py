"""Asking a run's alignment tensor about one language: votes for its pieces, and the markers of its words."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.pieces import Segmenter
from bibletensor.projection.voters import FULL_RELIABILITY, Voter
from bibletensor.projection.voting import Votes, count_votes
from bibletensor.taggers.protocol import SharedData
from bibletensor.taggers.stacked.attachment import MARKER_TAGS, marker_ballots, measure_attachment, tag_ids
from bibletensor.taggers.stacked.evidence import PieceEvidence
from bibletensor.taggers.stacked.pooling import pool_pieces
from bibletensor.taggers.stacked.profile import Profile
from bibletensor.taggers.stacked.relatives import SourceLexicon

PIECE_VOTERS = 3  # Affixes are frequent, so a few sources give them votes enough.
PIECES_NAME = "pieces"


class CutBible(NamedTuple):
    """A Bible whose tokens are the pieces of its words."""

    segmenter: Segmenter
    bible: Bible
    profile: Profile


def cut_bible(bible: Bible) -> CutBible:
    """Cut a Bible's words at the affixes that they show. One with none stays as it is, and so keeps its links."""
    words = bible.lower_case
    segmenter = Segmenter.learn(dict(zip(words.words, words.word_counts().tolist(), strict=True)))
    if segmenter.prefixes or segmenter.suffixes:
        pieces = words.to(torch.device("cpu")).split_words(segmenter.split)
        bible = replace(bible, text=pieces.to(words.device))
    return CutBible(segmenter, bible, Profile.of(bible.lower_case))


class Gatherer:
    """Counts what the stacked tagger needs besides the votes for tags. What concerns one source is done once."""

    def __init__(self, shared: SharedData) -> None:
        self._shared = shared
        self._lexicon = cache(self._read_lexicon)
        self._marker_ballots = cache(self._cast_marker_ballots)
        self._function_words = cache(self._count_function_words)

    def lexicons(self, voters: Sequence[str], with_relatives: bool = True) -> dict[str, SourceLexicon]:
        """Return the lexicons of those voters that have a treebank, and of the treebanks that have no Bible."""
        names = [name for name in voters if name in self._shared.sources]
        if with_relatives:
            names += self._shared.relatives
        return {name: self._lexicon(name) for name in names}

    def tag_votes(self, name: str, voters: Mapping[str, Voter], tensor: AlignmentTensor | None = None) -> Votes:
        """Count the votes for the tags of a Bible that is no target, as `project` does for one that is."""
        ballots = {voter_name: voter.ballots(screened=True) for voter_name, voter in voters.items()}
        return count_votes(tensor or self._shared.tensor, name, ballots, self._shared.projection)

    def attachment(
        self, name: str, voters: Mapping[str, Voter], tag_votes: Votes, tensor: AlignmentTensor | None = None
    ) -> Float[Tensor, "word attachment"]:
        """Measure what each lower-case word of a Bible attaches to."""
        tensor = tensor or self._shared.tensor
        settings = self._shared.projection
        ballots = {voter_name: self._marker_ballots(voter_name, voter) for voter_name, voter in voters.items()}
        markers = count_votes(tensor, name, ballots, settings, by_word=False).by_token
        assert markers is not None and tag_votes.by_token is not None
        full_vote = FULL_WEIGHT if settings.vote == "weighted" else 1
        tagset = next(iter(voters.values())).tagset
        words = tensor.bibles[name].lower_case
        return measure_attachment(words, markers / (full_vote * len(voters)), tag_votes.by_token.argmax(1), tagset)

    def pieces(self, name: str, cut: CutBible, voters: Mapping[str, Voter]) -> PieceEvidence:
        """Align a Bible's pieces with the voters that write most function words apart, and pool their votes."""
        overlap = self._shared.tensor.overlap

        def worth(voter: str) -> float:
            return self._function_words(voter, voters[voter]) * overlap.verses(name, voter)

        chosen = {voter: voters[voter] for voter in sorted(voters, key=worth, reverse=True)[:PIECE_VOTERS]}
        cut_name = f"{name} {PIECES_NAME}"
        tensor = self._shared.tensor.with_bibles({cut_name: cut.bible})
        votes = self.tag_votes(cut_name, chosen, tensor)
        attachment = self.attachment(cut_name, chosen, votes, tensor)
        return pool_pieces(cut.segmenter, cut.bible.lower_case, cut.profile, votes.by_word, attachment)

    def _read_lexicon(self, name: str) -> SourceLexicon:
        sources = self._shared.sources
        return SourceLexicon.of(sources[name].dictionary if name in sources else self._shared.relatives[name])

    def _cast_marker_ballots(self, name: str, voter: Voter) -> Bool[Tensor, "token marker+1"]:
        return marker_ballots(self._shared.tensor.bibles[name].text, voter.tags, voter.tagset)

    def _count_function_words(self, name: str, voter: Voter) -> float:
        """Return the number of reliably tagged function words in the mean verse."""
        is_function_word = torch.isin(voter.tags, tag_ids(MARKER_TAGS, voter.tagset, voter.tags.device))
        reliable = is_function_word & (voter.reliability() == FULL_RELIABILITY)
        return int(reliable.sum()) / self._shared.tensor.bibles[name].text.sentence_count
