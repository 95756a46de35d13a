"""The stages in order: propagate labels, expand the dictionary, minimise, run EM, train the MEMM."""

from dataclasses import dataclass

import torch

from bibletensor.chain.viterbi import bigram_viterbi
from bibletensor.corpus.text import NO_TAG, TaggedText, Text
from bibletensor.errors import require_range
from bibletensor.projection.dictionary import TagDictionary
from bibletensor.projection.voting import ballots
from bibletensor.taggers.classic.garrette.em import fit_hmm
from bibletensor.taggers.classic.garrette.memm import Memm
from bibletensor.taggers.classic.garrette.minimisation import minimise_model
from bibletensor.taggers.classic.garrette.propagation import adsorb, build_graph, token_labels
from bibletensor.taggers.protocol import Log, TaggerSettings, no_log
from bibletensor.taggers.supervision import Supervision


@dataclass(frozen=True)
class GarretteSettings(TaggerSettings):
    labelled_share: float = 0.5  # of the projected verses, the most confident first; the rest are raw text
    dictionary_share: float = 0.2  # a word keeps the projected tags with at least this share of its votes
    propagation_rounds: int = 200
    em_iterations: int = 50
    em_tolerance: float = 1e-3  # stop when the objective per token gains less
    feature_cutoff: int = 100  # lowered to one in 5,000 tokens for a smaller text
    epochs: int = 3

    def __post_init__(self) -> None:
        for name in ("labelled_share", "dictionary_share", "em_tolerance"):
            require_range(f"tagger.{name}", getattr(self, name), 0, 1)
        for name in ("propagation_rounds", "em_iterations", "feature_cutoff", "epochs"):
            require_range(f"tagger.{name}", getattr(self, name), 1, 100_000)

    def train(self, supervision: Supervision, generator: torch.Generator, log: Log = no_log) -> Memm:
        own, tagset = supervision.labelled, supervision.labelled.tagset
        text = Text.join([own.text, *filter(None, [supervision.raw])])
        whole = TaggedText(
            text, torch.nn.functional.pad(own.tags, (0, len(text.tokens) - len(own.tags)), value=NO_TAG), tagset
        )
        best = supervision.ranked_sentences()
        best = best if supervision.is_gold else best[: round(self.labelled_share * len(best))]
        is_raw = (text.lengths > 0).index_fill_(0, best, False)
        raw, raw_tokens = text.select(is_raw.nonzero().squeeze(1)), is_raw.repeat_interleave(text.lengths)
        whole.tags[raw_tokens] = NO_TAG
        labelled = whole.select(best)

        projected = supervision.dictionary.with_share(self.dictionary_share).rows(text.words) > 0
        listed = projected | (labelled.word_tag_counts() > 0)
        if len(raw.tokens):
            graph = build_graph(text)
            seeds = torch.cat([ballots(whole.tags, len(tagset)), projected.float()])
            seeds = torch.nn.functional.pad(seeds, (0, 0, 0, graph.node_count - len(seeds)))
            weights = token_labels(adsorb(graph, seeds, self.propagation_rounds, log)[: len(text.tokens)][raw_tokens])
            listed |= weights.new_zeros(listed.shape).index_add_(0, raw.tokens, weights) > 0
            allowed = listed | ~listed.any(1, keepdim=True)
            evenly = (allowed / allowed.sum(1, keepdim=True))[raw.tokens]
            minimised = minimise_model(raw, torch.where(weights.any(1, keepdim=True), weights, evenly))
            log("minimised_bigrams", float(minimised.bigrams.sum()), 1)
            start = TaggedText(raw, minimised.paths, tagset)
            emissions, transitions = fit_hmm(start, labelled, allowed, self.em_iterations, self.em_tolerance, log)
            whole.tags[raw_tokens] = bigram_viterbi(emissions[raw.tokens], transitions, raw.offsets)
        constraints = TagDictionary(text.words, tagset, listed.float())
        cutoff = min(self.feature_cutoff, 1 + len(text.tokens) // 5000)
        return Memm.train(whole, constraints, self.backoff, cutoff, self.epochs, generator, log)
