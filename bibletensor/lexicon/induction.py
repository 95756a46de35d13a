"""Finding a Bible's lexemes: judge pairs of forms, cluster them, and give each cluster a headword."""

from collections.abc import Mapping

import torch
from jaxtyping import Bool, Int, Num
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.lexicon.affixes import Spellings
from bibletensor.lexicon.clustering import cluster
from bibletensor.lexicon.headwords import capitalised_spellings, choose_headwords
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.lexicon.meanings import find_meanings
from bibletensor.lexicon.pairs import Pairs, compare_forms
from bibletensor.lexicon.tables import Features, logits, sum_by
from bibletensor.lexicon.weights import PAIR_WEIGHTS

LEAST_EDGE = 0.03  # A pair that is less likely than this to be one lexeme is left out of the graph.
LEAST_SIMILARITY = 0.18  # Clusters are joined down to this.
COMMON_SHARE = 0.002  # A form with this share of the tokens may be a function word.
COSINE_PER_SHARE = 8.0
HIGHEST_LEAST_COSINE = 0.15

VERB_TAGS = ("VERB", "AUX")
# The features of the tags are centred on these, so that leaving them out says nothing.
USUAL_VERB_SHARE = 0.3
USUAL_VERB_DIFFERENCE = 0.2


def find_lexemes(
    bible: Bible,
    sources: Mapping[str, Bible],
    blocks: Mapping[str, Tensor],
    tag_votes: Num[Tensor, "word tag"] | None = None,
    tagset: tuple[str, ...] = UD,
) -> Lexemes:
    """Group the words of `bible.lower_case` into lexemes.

    `blocks` holds its mutual links into one or more of the `sources`. The votes for its words' tags help a little.
    """
    text = bible.lower_case
    pairs = describe_pairs(bible, sources, blocks, tag_votes, tagset)
    heads = group_forms(text, pairs, PAIR_WEIGHTS)
    names = capitalised_spellings(bible.text)
    return Lexemes(text.words, heads, {text.words[word]: name for word, name in names.items()})


def describe_pairs(
    bible: Bible,
    sources: Mapping[str, Bible],
    blocks: Mapping[str, Tensor],
    tag_votes: Num[Tensor, "word tag"] | None = None,
    tagset: tuple[str, ...] = UD,
) -> Pairs:
    """Return the pairs of forms that `find_lexemes` judges, with all their features."""
    text = bible.lower_case
    spellings = Spellings.of(text.words, text.device)
    is_name = torch.zeros(len(text.words), dtype=torch.bool, device=text.device)
    is_name[list(capitalised_spellings(bible.text))] = True
    pairs = compare_forms(text, spellings, find_meanings(bible, spellings, sources, blocks), is_name)
    if tag_votes is not None:
        pairs.features.update(_verb_features(pairs.forms, tag_votes, tagset))
    return pairs


def group_forms(text: Text, pairs: Pairs, weights: Mapping[str, float]) -> Int[Tensor, " word"]:
    """Cluster a text's words by the probability that each pair is one lexeme, and return their headwords.

    Function words are short, so each looks like many others, and a chain of rare forms can lead from one to the next.
    But their links are many and sure. So the commoner a lexeme is, the closer in meaning another must be to join it.
    """
    counts = text.word_counts()
    linked_meanings = pairs.meanings.by_links()

    def may_join(leaders: Int[Tensor, "side edge"]) -> Bool[Tensor, " edge"]:
        shares = counts[leaders].amax(0) / len(text.tokens)
        is_allowed = shares < COMMON_SHARE
        common = (~is_allowed).nonzero().squeeze(1)
        least_cosines = (COSINE_PER_SHARE * shares[common]).clamp(max=HIGHEST_LEAST_COSINE)
        return is_allowed.index_copy_(0, common, linked_meanings.cosines(*leaders[:, common]) >= least_cosines)

    probabilities = logits(pairs.features, weights).sigmoid()
    is_edge = probabilities > LEAST_EDGE
    edges = pairs.forms[:, is_edge]
    leaders = cluster(counts, edges, probabilities[is_edge], LEAST_SIMILARITY, may_join)
    inner_weights = probabilities[is_edge] * (leaders[edges[0]] == leaders[edges[1]])
    return choose_headwords(text, leaders, sum_by(edges.flatten(), inner_weights.repeat(2), len(counts)))


def _verb_features(
    pairs: Int[Tensor, "side pair"], tag_votes: Num[Tensor, "word tag"], tagset: tuple[str, ...]
) -> Features:
    """Verbs have more forms than other words, and a noun that is made from a verb is another lexeme."""
    verb_columns = [column for column, tag in enumerate(tagset) if tag in VERB_TAGS]
    verb_shares = (tag_votes[:, verb_columns].sum(1) / tag_votes.sum(1)).nan_to_num(USUAL_VERB_SHARE)
    less, more = verb_shares[pairs].aminmax(dim=0)
    return {"both_verbs": less - USUAL_VERB_SHARE, "one_verb": more - less - USUAL_VERB_DIFFERENCE}
