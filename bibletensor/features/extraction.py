"""Looking a text's words up in a language's tables, which gives the named features of `names`."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn.functional import one_hot

from bibletensor.corpus.text import Text
from bibletensor.features.affixes import predict_from_affixes
from bibletensor.features.attachment import tag_ids
from bibletensor.features.distributions import normalise, saturate, sharpen
from bibletensor.features.hashing import Form, HashedWords, HashTable, hash_words
from bibletensor.features.names import ATTACHMENT, MARKER_TAGS, Features
from bibletensor.features.spelling import capitalised
from bibletensor.features.tables import FeatureTables
from bibletensor.runtime.sums import ordered_index_add_

# These are the weights in the mixture, in which a word's own votes weigh 1.
ROMANISED_WEIGHT = 0.3
SOUND_WEIGHT = 0.1
AFFIX_WEIGHT = 0.05
TREEBANK_WEIGHT = 0.5

SMOOTHING = 3  # This many tokens of no tag are added to counts from the Bible or a treebank.
LIFT_SMOOTHING = 0.05
LEXEME_SMOOTHING = 0.05
LEXEME_LOG_SCALE = 2
ATTACHMENT_SMOOTHING = 0.01
ATTACHMENT_SCALE = 3
FREQUENCY_UNIT = 1e4  # Frequencies are in tokens for this many of the Bible's.
LOG_SCALE = 3  # Logarithms are divided by this, which brings them near 1.
LONGEST_WORD = 15
USUAL_LOG_LENGTH = 1.5
LONGEST_COLLIDING_FORM = 8
CLITIC_MARKS = "_-"  # Treebanks write these on the side where a clitic was split off.


class _Entries(NamedTuple):
    """The rows of the tables for some words."""

    votes: Float[Tensor, "word form tag"]
    counts: Float[Tensor, "word form"]
    contexts: Float[Tensor, "word column"]
    is_clitic: Bool[Tensor, " word"]


def extract(tables: FeatureTables, text: Text, hashed: HashedWords | None = None) -> Features:
    """Return the features of `text.words`, each with a row for each word. Pass their hashes if they are at hand."""
    keys = list(map(text.key, text.words))
    hashed = hashed or HashedWords.of(keys, text.device)
    entries = _look_up(tables, keys, hashed)
    tags = len(tables.tagset)
    before, after, similar, attachment = entries.contexts.split([tags + 1, tags + 1, tags, len(ATTACHMENT)], 1)
    attachment = attachment / before.sum(1, keepdim=True).clamp(min=1)
    treebank_word = tables.treebanks.words.rows(hashed.hashes[:, Form.ROMANISED])
    affixes = predict_from_affixes(hashed.affixes, tables.affixes)
    treebank_affixes = predict_from_affixes(hashed.affixes, tables.treebanks.affixes)
    lexeme = torch.zeros_like(affixes) if tables.lexeme_votes is None else tables.lexeme_votes.of_other_forms(keys)
    lexeme.masked_fill_(entries.is_clitic[:, None], 0)
    same_contexts = tables.same_contexts.rows(hashed.hashes[:, Form.ROMANISED])
    same_contexts.masked_fill_(entries.is_clitic[:, None], 0)

    mass = entries.votes.sum(-1)
    sure_votes = sharpen(entries.votes) * saturate(mass)[..., None]
    mixture = sure_votes[:, Form.LOWER_CASE] + ROMANISED_WEIGHT * sure_votes[:, Form.ROMANISED]
    mixture += SOUND_WEIGHT * sure_votes[:, Form.SOUNDS]
    mixture += AFFIX_WEIGHT * (affixes + treebank_affixes) + TREEBANK_WEIGHT * normalise(treebank_word, SMOOTHING)
    link_rates = link_rate(mass, entries.counts)
    frequencies = log_frequency(entries.counts, tables.counts.sum())
    return {
        "mixture": normalise(mixture),
        "votes": normalise(entries.votes[:, Form.LOWER_CASE]),
        "romanised_votes": normalise(entries.votes[:, Form.ROMANISED]),
        "sound_votes": normalise(entries.votes[:, Form.SOUNDS]),
        "affixes": affixes,
        "treebank_word": normalise(treebank_word),
        "treebank_affixes": treebank_affixes,
        "lexeme": normalise(lexeme, LEXEME_SMOOTHING),
        "similar_words": normalise(similar, SMOOTHING),
        "same_contexts": same_contexts,
        "attachment": attached_tags(attachment, tables.tagset),
        "vote_mass": saturate(mass[:, Form.LOWER_CASE]),
        "romanised_vote_mass": saturate(mass[:, Form.ROMANISED]),
        "sound_vote_mass": saturate(mass[:, Form.SOUNDS]),
        "link_rate": link_rates[:, Form.LOWER_CASE],
        "romanised_link_rate": link_rates[:, Form.ROMANISED],
        "sound_link_rate": link_rates[:, Form.SOUNDS],
        "romanised_frequency": frequencies[:, Form.ROMANISED],
        "sound_frequency": frequencies[:, Form.SOUNDS],
        "treebank_mass": (10 * treebank_word.sum(1)).log1p() / LOG_SCALE,
        "similarity": tables.similarity.sqrt().expand(len(keys)),
        "lexeme_mass": lexeme.sum(1).log1p() / LEXEME_LOG_SCALE,
        "is_clitic": entries.is_clitic.float(),
        "capitalised": capitalised(text.words, text.device).float(),
        "length": mass.new_tensor(list(map(len, text.words))).clamp(1, LONGEST_WORD).log() - USUAL_LOG_LENGTH,
        "romanised_length": hashed.romanised_lengths.clamp(max=LONGEST_COLLIDING_FORM) / LONGEST_COLLIDING_FORM,
        **dict(zip(ATTACHMENT, (ATTACHMENT_SCALE * attachment).unbind(1), strict=True)),
        "tags_before": log_lift(before, tables.bigrams),
        "tags_after": log_lift(after, tables.bigrams),
    }


def link_rate(mass: Float[Tensor, "*word"], counts: Float[Tensor, "*word"]) -> Float[Tensor, "*word"]:
    """Return the votes for each token of a word. It is low for a word that has no counterpart in other languages."""
    return mass / (counts + 0.1)


def log_frequency(counts: Float[Tensor, "*word"], total: Float[Tensor, ""]) -> Float[Tensor, "*word"]:
    """Return 0 for a word that the Bible lacks, and about 1 for one that is one token in 500."""
    return (counts / total * FREQUENCY_UNIT).log1p() / LOG_SCALE


def log_lift(counts: Float[Tensor, "word tag+1"], bigrams: Float[Tensor, "tag+1 tag+1"]) -> Float[Tensor, "word tag+1"]:
    """Return log P(tag | word) / P(tag). Small counts are smoothed towards P(tag), and so give about 0."""
    prior = normalise(bigrams.sum(0))
    seen = normalise(counts, SMOOTHING)
    smoothed = seen + (1 - seen.sum(1, keepdim=True)) * prior
    return ((smoothed + LIFT_SMOOTHING * prior) / ((1 + LIFT_SMOOTHING) * prior)).log()


def attached_tags(attachment: Float[Tensor, "word attachment"], tagset: tuple[str, ...]) -> Float[Tensor, "word tag"]:
    """Return a distribution over the markers that each word attaches to."""
    tag_of_marker = one_hot(tag_ids(MARKER_TAGS, tagset, attachment.device), len(tagset)).float()
    return normalise(attachment[:, : len(MARKER_TAGS)].relu().square() @ tag_of_marker, ATTACHMENT_SMOOTHING)


def votes_of_parts(table: HashTable, keys: Sequence[str], tags: int) -> Float[Tensor, "word tag"]:
    """Give a word with spaces in it, which no Bible has, the mean of one token of each part. Other words get 0."""
    device = table.values.device
    votes = torch.zeros(len(keys), tags, device=device)
    spaced = [index for index, key in enumerate(keys) if " " in key]
    if not spaced:
        return votes
    parts = Text.from_sentences(keys[index].split() for index in spaced).to(device)
    part_votes = normalise(table.rows(hash_words(parts.words, device))[:, :tags], 1)[parts.tokens]
    totals = ordered_index_add_(votes.new_zeros(len(spaced), tags), parts.sentence_ids(), part_votes)
    votes[spaced] = totals / parts.lengths.clamp(min=1)[:, None]
    return votes


def _look_up(tables: FeatureTables, keys: Sequence[str], hashed: HashedWords) -> _Entries:
    """A clitic that the text has split off gets the entry of its piece, and so is a known word."""
    tags = len(tables.tagset)
    rows = torch.stack([tables.votes[form].rows(hashed.hashes[:, form]) for form in Form], 1)
    contexts = tables.contexts.rows(hashed.hashes[:, Form.ROMANISED])

    bare = hash_words([key.strip(CLITIC_MARKS) or key for key in keys], rows.device)
    clitic_rows, clitic_contexts = tables.clitics.rows(bare).tensor_split([tags + 1], 1)
    is_clitic = clitic_rows[:, tags] > 0
    rows = torch.where(is_clitic[:, None, None], clitic_rows[:, None], rows)
    contexts = torch.where(is_clitic[:, None], clitic_contexts, contexts)

    part_votes = votes_of_parts(tables.votes[Form.LOWER_CASE], keys, tags)[:, None]
    return _Entries(rows[..., :tags] + part_votes, rows[..., tags] + part_votes.sum(-1).sign(), contexts, is_clitic)
