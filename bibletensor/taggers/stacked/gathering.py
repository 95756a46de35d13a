"""Asking a run's alignment tensor about one language: votes for its pieces, and the markers of its words."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from jaxtyping import Bool, Float
from torch import Tensor

from bibletensor.alignment.pairs import FULL_WEIGHT
from bibletensor.alignment.store import LinkStore
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.pieces import Segmenter
from bibletensor.corpus.text import Text
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voters import FULL_RELIABILITY, Voter, eligible_voters
from bibletensor.projection.voting import Votes, count_votes
from bibletensor.runtime.cache import Results, stage_key
from bibletensor.runtime.executor import Executor
from bibletensor.taggers.protocol import SharedData
from bibletensor.taggers.stacked.attachment import MARKER_TAGS, marker_ballots, measure_attachment, tag_ids
from bibletensor.taggers.stacked.evidence import PieceEvidence
from bibletensor.taggers.stacked.pooling import pool_pieces
from bibletensor.taggers.stacked.profile import Profile
from bibletensor.taggers.stacked.relatives import SourceLexicon

PIECE_VOTERS = 3  # Affixes are frequent, so a few sources give them votes enough.
PIECES_NAME = "pieces"
WORD_BYTES = 3000  # Cutting a Bible or summarising a treebank takes this much for each of its words.
PIECE_CELL_BYTES = 50  # Aligning a Bible's pieces takes this much for each cell of its words.


class CutBible(NamedTuple):
    """A Bible whose tokens are the pieces of its words."""

    segmenter: Segmenter
    bible: Bible
    profile: Profile


@dataclass(frozen=True, eq=False)
class WordCuts:
    """The pieces of a Bible's lower-case words, as the cache keeps them."""

    segmenter: Segmenter
    by_word: Text  # It has a sentence for each word.

    @classmethod
    def of(cls, bible: Bible) -> "WordCuts":
        """Learn a Bible's affixes, and cut its words at them."""
        words = bible.lower_case
        segmenter = Segmenter.learn(dict(zip(words.words, words.word_counts().tolist(), strict=True)))
        return cls(segmenter, Text.from_sentences(map(segmenter.split, words.words)).to(words.device))

    def apply(self, bible: Bible) -> Bible:
        """Return the Bible in pieces. One with no affixes stays as it is, and so keeps its links."""
        if not (self.segmenter.prefixes or self.segmenter.suffixes):
            return bible
        return replace(bible, text=bible.lower_case.spelled_out(self.by_word))


def cut_bible(bible: Bible, cuts: WordCuts | None = None) -> CutBible:
    """Cut a Bible's words at the affixes that they show. Pass its cuts if they are at hand."""
    cuts = cuts or WordCuts.of(bible)
    pieces = cuts.apply(bible)
    return CutBible(cuts.segmenter, pieces, Profile.of(pieces.lower_case))


def _digest(counts: TagDictionary) -> str:
    digest = hashlib.sha256("\n".join(counts.words).encode(errors="replace"))
    digest.update(counts.weights.cpu().numpy().tobytes())
    return digest.hexdigest()


class Gatherer:
    """Counts what the stacked tagger needs besides the votes for tags. What concerns one source is done once."""

    def __init__(self, shared: SharedData) -> None:
        self._shared = shared
        self._full_link = FULL_WEIGHT if shared.projection.vote == "weighted" else 1  # A sure link counts this much.
        bibles = shared.tensor.bibles
        cut_keys = {name: stage_key("pieces", bibles[name].digest) for name in shared.targets}
        self._cuts = Results(shared.cache, WordCuts, cut_keys, lambda name: WordCuts.of(bibles[name]), are_held=False)
        digests = {name: source.key for name, source in shared.sources.items()}
        digests |= {name: _digest(counts) for name, counts in shared.relatives.items()}
        keys = {name: stage_key("lexicons", digest, shared.cache.device.type) for name, digest in digests.items()}
        self._lexicons = Results(shared.cache, SourceLexicon, keys, lambda name: SourceLexicon.of(self._counts(name)))
        self._marker_ballots = cache(self._cast_marker_ballots)
        self._function_words = cache(self._count_function_words)

    def prepare(self, executor: Executor) -> None:
        """Fill the cache for all the targets at once, so that their pieces are aligned in batches.

        Whatever fails here is tried again when a target needs it, and is reported there.
        """
        shared = self._shared
        bibles = shared.tensor.bibles
        sizes = {name: WORD_BYTES * len(self._counts(name).words) for name in executor.once(self._lexicons.missing)}
        executor.map("Summarising the treebanks", self._lexicons.store, sizes, len(self._lexicons))
        sizes = {name: WORD_BYTES * len(bibles[name].text.words) for name in executor.once(self._cuts.missing)}
        executor.map("Cutting words into pieces", self._cuts.store, sizes, len(self._cuts))

        def align(batch: list[tuple[str, str]]) -> list[None]:
            pieces = {name: self._cuts[name].apply(bibles[name]) for name in dict(batch)}
            LinkStore(shared.aligner, shared.cache).add([(pieces[name], bibles[voter]) for name, voter in batch])
            return [None] * len(batch)

        pairs = {}
        for name in shared.targets:
            eligible = eligible_voters(name, shared.sources, shared.languages, shared.tensor)
            for voter in self._piece_voters(name, {voter: shared.sources[voter] for voter in eligible}):
                pairs[name, voter] = PIECE_CELL_BYTES * shared.tensor.overlap.cells(name, voter)
        executor.map_batches("Aligning the pieces", align, pairs, len(pairs))

    def cut(self, name: str) -> CutBible:
        """Return a target's Bible in pieces."""
        return cut_bible(self._shared.tensor.bibles[name], self._cuts[name])

    def lexicons(self, voters: Sequence[str], with_relatives: bool = True) -> dict[str, SourceLexicon]:
        """Return the lexicons of those voters that have a treebank, and of the treebanks that have no Bible."""
        names = [name for name in voters if name in self._shared.sources]
        if with_relatives:
            names += self._shared.relatives
        return {name: self._lexicons[name] for name in names}

    def tag_votes(self, name: str, voters: Mapping[str, Voter], tensor: AlignmentTensor | None = None) -> Votes:
        """Count the votes for the tags of a Bible that is no target, as `project` does for one that is."""
        ballots = {voter_name: voter.ballots(screened=True) for voter_name, voter in voters.items()}
        return count_votes(tensor or self._shared.tensor, name, ballots, self._shared.projection)

    def mean_votes(self, votes: Votes, voters: int) -> Float[Tensor, "token tag"]:
        """Return each token's votes as the mean voter casts them, so that a row sums to 1 at most."""
        assert votes.by_token is not None
        return votes.by_token / (FULL_RELIABILITY * self._full_link * voters)

    def attachment(
        self, name: str, voters: Mapping[str, Voter], tag_votes: Votes, tensor: AlignmentTensor | None = None
    ) -> Float[Tensor, "word attachment"]:
        """Measure what each lower-case word of a Bible attaches to."""
        tensor = tensor or self._shared.tensor
        settings = self._shared.projection
        ballots = {voter_name: self._marker_ballots(voter_name, voter) for voter_name, voter in voters.items()}
        markers = count_votes(tensor, name, ballots, settings, by_word=False, blocks=tag_votes.blocks).by_token
        assert markers is not None and tag_votes.by_token is not None
        tagset = next(iter(voters.values())).tagset
        words = tensor.bibles[name].lower_case
        mean_markers = markers / (self._full_link * len(voters))
        return measure_attachment(words, mean_markers, tag_votes.by_token.argmax(1), tagset)

    def pieces(self, name: str, cut: CutBible, voters: Mapping[str, Voter]) -> PieceEvidence:
        """Align a Bible's pieces with the voters that write most function words apart, and pool their votes."""
        chosen = self._piece_voters(name, voters)
        cut_name = f"{name} {PIECES_NAME}"
        tensor = self._shared.tensor.with_bibles({cut_name: cut.bible})
        votes = self.tag_votes(cut_name, chosen, tensor)
        attachment = self.attachment(cut_name, chosen, votes, tensor)
        return pool_pieces(cut.segmenter, cut.bible.lower_case, cut.profile, votes.by_word, attachment)

    def _piece_voters(self, name: str, voters: Mapping[str, Voter]) -> dict[str, Voter]:
        def worth(voter: str) -> float:
            return self._function_words(voter, voters[voter]) * self._shared.tensor.overlap.verses(name, voter)

        return {voter: voters[voter] for voter in sorted(voters, key=worth, reverse=True)[:PIECE_VOTERS]}

    def _counts(self, name: str) -> TagDictionary:
        sources = self._shared.sources
        return sources[name].dictionary if name in sources else self._shared.relatives[name]

    def _cast_marker_ballots(self, name: str, voter: Voter) -> Bool[Tensor, "token marker+1"]:
        return marker_ballots(self._shared.tensor.bibles[name].text, voter.tags, voter.tagset)

    def _count_function_words(self, name: str, voter: Voter) -> float:
        """Return the number of reliably tagged function words in the mean verse."""
        unreliable = len(voter.tagset)
        counts = voter.tags.masked_fill(voter.reliability() < FULL_RELIABILITY, unreliable).bincount(
            minlength=unreliable
        )
        function_tags = tag_ids(MARKER_TAGS, voter.tagset, voter.tags.device).unique()
        return int(counts[function_tags].sum()) / self._shared.tensor.bibles[name].text.sentence_count
