"""The stages that summarise the treebanks, find a language's lexemes, and build its features."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import torch

from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.corpus.tagsets import conversion, shape_tags
from bibletensor.corpus.text import TaggedText
from bibletensor.features.attachment import measure_attachment
from bibletensor.features.building import VotedText, build_tables, clitic_table
from bibletensor.features.hashing import HashTable
from bibletensor.features.tables import FeatureTables
from bibletensor.features.treebanks import TreebankSummary
from bibletensor.features.vocabulary import Segmentation
from bibletensor.lexicon.induction import find_lexemes
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.pipeline.context import Context
from bibletensor.pipeline.pieces import piece_voters
from bibletensor.pipeline.sources import SupervisedSource
from bibletensor.pipeline.targets import SharedData
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import Projection, Votes, count_votes
from bibletensor.runtime.cache import Results, stage_key
from bibletensor.runtime.memory import HOST
from bibletensor.taggers.protocol import Need

SUMMARY_BYTES = 100 << 20  # Summarising a large treebank takes this much.


@dataclass(frozen=True, eq=False)
class FeatureSources:
    """What features are built from, besides the votes for a Bible's words."""

    context: Context
    shared: SharedData
    segmentations: Mapping[str, Segmentation]
    treebanks: Mapping[str, TreebankSummary]  # These are the sources', and then those that have no Bible.

    def build(self, name: str, projection: Projection, lexemes: Lexemes) -> FeatureTables:
        """Build a target's tables. The treebanks that have no Bible lend their words too."""
        voters = projection.votes.by_word
        lenders = [other for other in self.treebanks if other in voters or other not in self.shared.sources]
        return build_tables(
            words=self.vote_on_markers(self.shared.tensor, name, projection.votes),
            vocabulary=self.segmentations[name].vocabulary,
            tagset=self.context.tagset,
            treebanks={lender: self.treebanks[lender] for lender in lenders},
            clitics=self.vote_on_clitics(name, voters),
            lexemes=lexemes,
            worded_symbols=_worded_symbols(projection.labels.dictionary),
        )

    def find_lexemes(self, name: str, tag_votes: Votes) -> Lexemes:
        """Group a Bible's words by the links that their tags came by."""
        bibles = self.shared.tensor.bibles
        word_votes = torch.stack(list(tag_votes.by_word.values())).sum(0)
        return find_lexemes(bibles[name], bibles, tag_votes.blocks, word_votes, self.context.tagset)

    def vote_on_tags(self, tensor: AlignmentTensor, name: str, voters: Collection[str]) -> Votes:
        """Count some sources' votes for a Bible that is no target, as `project` does for one that is."""
        ballots = {voter: self.shared.sources[voter].ballots(screened=True) for voter in voters}
        return count_votes(tensor, name, ballots, self.context.settings.projection)

    def vote_on_markers(self, tensor: AlignmentTensor, name: str, tag_votes: Votes) -> VotedText:
        """Count the sources' votes for markers across the links that the tags came by, and measure the attachment."""
        sources = self.shared.sources
        text = tensor.bibles[name].lower_case
        ballots = {voter: sources[voter].markers for voter in tag_votes.blocks if voter in sources}
        if not ballots:
            return VotedText.without_votes(text, len(self.context.tagset))._replace(votes=tag_votes.by_word)
        settings = self.context.settings.projection
        markers = count_votes(tensor, name, ballots, settings, by_word=False, blocks=tag_votes.blocks)
        assert markers.by_token is not None and tag_votes.by_token is not None
        mean_markers = markers.by_token / markers.unanimous
        attachment = measure_attachment(text, mean_markers, tag_votes.by_token.argmax(1), self.context.tagset)
        return VotedText(text, tag_votes.by_word, attachment)

    def vote_on_clitics(self, name: str, voters: Collection[str]) -> HashTable | None:
        """Count the votes for a Bible's pieces, and return the table of its clitics, if it has any."""
        shared = self.shared
        segmentation = self.segmentations[name]
        pieces = segmentation.in_pieces
        chosen = piece_voters(name, voters, shared)
        if pieces is None or not chosen:
            return None
        tensor = shared.tensor.with_bibles({name: pieces})
        voted = self.vote_on_markers(tensor, name, self.vote_on_tags(tensor, name, chosen))
        return clitic_table(voted, segmentation.clitics)


def summarise_treebanks(
    context: Context, sources: Mapping[str, SupervisedSource], relatives: Results[TaggedText]
) -> Mapping[str, TreebankSummary]:
    """Summarise the words and affixes of each source's treebank, and of each that has no Bible."""
    if Need.FEATURES not in context.settings.tagger.needs:
        return {}

    def summarise(name: str) -> TreebankSummary:
        return TreebankSummary.of(sources[name].treebank if name in sources else relatives[name])

    keys = {name: stage_key("lexicons", source.key) for name, source in sources.items()}
    keys |= {name: stage_key("lexicons", key) for name, key in relatives.cache_keys.items()}
    summaries = Results(context.cache, TreebankSummary, keys, summarise)
    done = context.executor.fill("Summarising the treebanks", summaries, dict.fromkeys(keys, SUMMARY_BYTES), text=True)
    return summaries.only(done)


def _worded_symbols(dictionary: TagDictionary) -> tuple[str, ...]:
    """Return the symbols that the projection's labels do not take for symbols."""
    symbol = dictionary.tagset.index(conversion(dictionary.tagset)["SYM"])
    is_labelled_otherwise = ((dictionary.weights[:, symbol] == 0) & dictionary.weights.any(1)).tolist()
    # Only a single character has the shape of a symbol.
    words = [
        word for word, flag in zip(dictionary.words, is_labelled_otherwise, strict=True) if flag and len(word) == 1
    ]
    shapes = shape_tags(words, dictionary.tagset, HOST).tolist()
    return tuple(word for word, shape in zip(words, shapes, strict=True) if shape == symbol)
