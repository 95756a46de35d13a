"""The stages of Garrette and Baldridge (2013), in order.

1. Labels spread from the dictionary and the labelled tokens to the raw tokens, which expands the dictionary.
2. Model minimisation turns those soft labels into one path through each raw sentence.
3. An HMM starts from those paths, is trained by EM, and tags the raw text.
4. An MEMM learns from the labelled text and the tagged raw text.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.chain.viterbi import bigram_viterbi
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.errors import require_range
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots
from bibletensor.runtime.sums import ordered_index_add_
from bibletensor.taggers.classic.garrette.em import fit_hmm
from bibletensor.taggers.classic.garrette.memm import Memm
from bibletensor.taggers.classic.garrette.minimisation import minimise_model
from bibletensor.taggers.classic.garrette.propagation import adsorb, build_graph, token_labels
from bibletensor.taggers.protocol import Log, Need, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision

TOKENS_PER_CUTOFF = 5000  # The feature cutoff is at most one occurrence in this many tokens.


class _Corpus(NamedTuple):
    """All the text under one vocabulary, and its two parts. In `whole`, the raw tokens have no tag."""

    whole: TaggedText
    labelled: TaggedText
    raw: Text
    is_raw: Bool[Tensor, "token"]


@dataclass(frozen=True)
class GarretteSettings(TaggerSettings):
    """The settings of `tagger=garrette`.

    Attributes:
        labelled_share: This share of the projected verses keep their labels, the most agreed first. The rest are raw.
        dictionary_share: A word keeps the projected tags that have at least this share of its votes.
        propagation_rounds: The most rounds of label propagation.
        em_iterations: The most rounds of EM.
        em_tolerance: EM stops once its objective gains less than this for each token.
        feature_cutoff: The MEMM keeps the features that occur this often. It is lowered for a small text.
        epochs: The number of the MEMM's passes over the text.
    """

    needs: ClassVar[Need] = Need.LABELS | Need.RAW_TEXT

    labelled_share: float = 0.5
    dictionary_share: float = 0.2
    propagation_rounds: int = 200
    em_iterations: int = 50
    em_tolerance: float = 1e-3
    feature_cutoff: int = 100
    epochs: int = 3

    def __post_init__(self) -> None:
        for name in ("labelled_share", "dictionary_share", "em_tolerance"):
            require_range(f"tagger.{name}", getattr(self, name), 0, 1)
        for name in ("propagation_rounds", "em_iterations", "feature_cutoff", "epochs"):
            require_range(f"tagger.{name}", getattr(self, name), 1, 100_000)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Memm:
        """Run the four stages. With no raw text, only the last is left."""
        corpus = self._split(supervision)
        whole = corpus.whole
        dictionary = supervision.dictionary.with_share(self.dictionary_share)
        projected = dictionary.rows(whole.text.words) > 0
        listed = projected | (corpus.labelled.word_tag_counts() > 0)
        if len(corpus.raw.tokens):
            soft_labels = self._propagate(corpus, projected, log)
            if supervision.settled_words:
                is_open = listed.new_tensor([word not in supervision.settled_words for word in whole.text.words])
                is_allowed = (listed | is_open[:, None])[corpus.raw.tokens]
                soft_labels = torch.nn.functional.normalize(soft_labels.where(is_allowed, 0), p=1)
            listed |= ordered_index_add_(soft_labels.new_zeros(listed.shape), corpus.raw.tokens, soft_labels) > 0
            whole.tags[corpus.is_raw] = self._tag_raw_text(corpus, soft_labels, listed, log)
        # A user's word list can bring words that are in no text.
        other_words = [word for word in dictionary.words if word not in whole.text.word_ids]
        listed = torch.cat([listed, dictionary.rows(other_words) > 0])
        constraints = TagDictionary(whole.text.words + other_words, whole.tagset, listed.float())
        cutoff = min(self.feature_cutoff, 1 + len(whole.tags) // TOKENS_PER_CUTOFF)
        return Memm.train(whole, constraints, self.backoff, cutoff, self.epochs, generator, log)

    def _split(self, supervision: Supervision) -> _Corpus:
        """Keep the labels of the most agreed verses, or of all gold sentences. Everything else is raw text."""
        given = supervision.labelled
        text = Text.join([given.text] if supervision.raw is None else [given.text, supervision.raw])
        kept = supervision.ranked_sentences()
        if not supervision.is_gold:
            kept = kept[: round(self.labelled_share * len(kept))]
        is_raw_sentence = (text.lengths > 0).index_fill_(0, kept, False)
        is_raw = is_raw_sentence.repeat_interleave(text.lengths)
        tags = torch.nn.functional.pad(given.tags, (0, len(text.tokens) - len(given.tags)), value=NO_TAG)
        whole = TaggedText(text, tags.masked_fill(is_raw, NO_TAG), given.tagset)
        return _Corpus(whole, whole.select(kept), text.select(is_raw_sentence.nonzero().squeeze(1)), is_raw)

    def _propagate(
        self, corpus: _Corpus, projected: Bool[Tensor, "word tag"], log: Log
    ) -> Float[Tensor, "raw_token tag"]:
        """Find soft labels for the raw tokens. The seeds are the labelled tokens and the dictionary's entries."""
        whole = corpus.whole
        graph = build_graph(whole.text)
        seeds = torch.cat([ballots(whole.tags, len(whole.tagset)), projected.float()])
        seeds = torch.nn.functional.pad(seeds, (0, 0, 0, graph.node_count - len(seeds)))
        labels = adsorb(graph, seeds, self.propagation_rounds, log)
        return token_labels(labels[: len(whole.tags)][corpus.is_raw])

    def _tag_raw_text(
        self, corpus: _Corpus, soft_labels: Float[Tensor, "raw_token tag"], listed: Bool[Tensor, "word tag"], log: Log
    ) -> Int[Tensor, "raw_token"]:
        """Minimise the model, train the HMM from there, and decode with it."""
        raw = corpus.raw
        allowed = listed | ~listed.any(1, keepdim=True)
        even_labels = (allowed / allowed.sum(1, keepdim=True))[raw.tokens]
        minimised = minimise_model(raw, torch.where(soft_labels.any(1, keepdim=True), soft_labels, even_labels))
        start = TaggedText(raw, minimised.paths, corpus.whole.tagset)
        hmm = fit_hmm(start, corpus.labelled, allowed, self.em_iterations, self.em_tolerance, log)
        return bigram_viterbi(hmm.emissions[raw.tokens], hmm.transitions, raw.offsets)
