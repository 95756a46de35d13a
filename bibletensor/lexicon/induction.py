"""Finding a Bible's lexemes: judge pairs of forms, cluster them, and give each cluster a headword."""

from collections.abc import Mapping

import torch
from jaxtyping import Bool, Int, Num
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.lexicon.clustering import cluster
from bibletensor.lexicon.headwords import UsualSpellings, choose_headwords
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.lexicon.meanings import find_meanings
from bibletensor.lexicon.pairs import Pairs, compare_forms
from bibletensor.lexicon.spellings import Spellings
from bibletensor.lexicon.tables import Features, logits, pick, select_pairs, sum_by
from bibletensor.lexicon.weights import PAIR_WEIGHTS

LEAST_EDGE = 0.03  # A pair that is less likely than this to be one lexeme is left out of the graph.
LEAST_SIMILARITY = 0.19  # Clusters are joined down to this.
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
    return Lexemes(text.words, heads, {text.words[word]: name for word, name in pairs.names.items()})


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
    meanings = find_meanings(bible, spellings, sources, blocks)
    pairs = compare_forms(text, spellings, meanings, UsualSpellings.of(bible.text, text).names())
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
    shares = counts / len(text.tokens)
    least_cosines = (COSINE_PER_SHARE * shares).clamp(max=HIGHEST_LEAST_COSINE) * (shares >= COMMON_SHARE)

    def may_join(leaders: Int[Tensor, "side edge"]) -> Bool[Tensor, " edge"]:
        least = torch.maximum(*pick(least_cosines, leaders))
        is_allowed = least == 0
        common = least.nonzero().squeeze(1)
        cosines = linked_meanings.cosines(select_pairs(leaders, common))
        return is_allowed.index_copy_(0, common, cosines >= pick(least, common))

    probabilities = logits(pairs.features, weights).sigmoid()
    likely = (probabilities > LEAST_EDGE).nonzero().squeeze(1)
    edges = select_pairs(pairs.forms, likely)
    probabilities = pick(probabilities, likely)
    leaders = cluster(counts, edges, probabilities, LEAST_SIMILARITY, may_join)
    inner_weights = probabilities * torch.eq(*pick(leaders, edges))
    return choose_headwords(text, leaders, sum_by(edges.flatten(), inner_weights.repeat(2), len(counts)))


def _verb_features(
    pairs: Int[Tensor, "side pair"], tag_votes: Num[Tensor, "word tag"], tagset: tuple[str, ...]
) -> Features:
    """Verbs have more forms than other words, and a noun that is made from a verb is another lexeme."""
    verb_columns = [column for column, tag in enumerate(tagset) if tag in VERB_TAGS]
    verb_shares = (tag_votes[:, verb_columns].sum(1) / tag_votes.sum(1)).nan_to_num(USUAL_VERB_SHARE)
    first, second = pick(verb_shares, pairs)
    return {
        "both_verbs": first.minimum(second) - USUAL_VERB_SHARE,
        "one_verb": (first - second).abs() - USUAL_VERB_DIFFERENCE,
    }
