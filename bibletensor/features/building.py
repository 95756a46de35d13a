"""From the votes for a Bible's words and pieces to the tables of its features."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float
from torch import Tensor

from bibletensor.corpus.text import Text
from bibletensor.features.affixes import affix_batches, fit_affixes, predict_from_affixes
from bibletensor.features.contexts import WordBigrams, count_contexts, tags_in_same_contexts
from bibletensor.features.distributions import normalise, sharpen
from bibletensor.features.hashing import Form, HashTable
from bibletensor.features.lexemes import LexemeVotes
from bibletensor.features.names import ATTACHMENT
from bibletensor.features.tables import FeatureTables
from bibletensor.features.treebanks import TreebankSummary, WordVotes, lexical_similarity, pool_treebanks, pool_votes
from bibletensor.features.vocabulary import Clitics, Vocabulary
from bibletensor.lexicon.lexemes import Lexemes

LEAST_CONTEXT_COUNT = 3  # The contexts of a rarer word are not kept.
PREDICTED_VOTES = 0.1  # The prediction from a word's affixes counts as this many votes.
BIGRAM_SMOOTHING = 0.1
CLEAR_NOUN_SHARE = 0.8


class VotedText(NamedTuple):
    """A Bible's lower-case words or its pieces, with what the voters say of each."""

    text: Text
    votes: WordVotes
    attachment: Float[Tensor, "word attachment"]

    @classmethod
    def without_votes(cls, text: Text, tags: int) -> Self:
        """Return a text of which no voter says anything."""
        nothing = torch.zeros(len(text.words), tags + len(ATTACHMENT), device=text.device)
        return cls(text, {"nobody": nothing[:, :tags]}, nothing[:, tags:])


def build_tables(
    words: VotedText,
    vocabulary: Vocabulary,
    tagset: tuple[str, ...],
    treebanks: Mapping[str, TreebankSummary],
    clitics: HashTable | None = None,
    lexemes: Lexemes | None = None,
    worded_symbols: tuple[str, ...] = (),
) -> FeatureTables:
    """Build a language's tables. `treebanks` may have some that do not vote, and lack some that do."""
    text, votes, _ = words
    hashed = vocabulary.hashed
    counts = text.word_counts().float()
    similarity = lexical_similarity(vocabulary, counts, votes, treebanks)
    pooled = pool_votes(votes, similarity)
    if lexemes is not None:
        pooled += LexemeVotes(lexemes, pooled).shared()
    mass = pooled.sum(1, keepdim=True)

    batches = affix_batches(hashed.affixes, is_capitalised=vocabulary.capital_rates > 0.5)
    affixes = fit_affixes(batches, sharpen(pooled) * (mass / counts[:, None].sqrt()).clamp(max=1))
    word_tags = normalise(sharpen(pooled) * mass + PREDICTED_VOTES * predict_from_affixes(hashed.affixes, affixes))
    word_bigrams = WordBigrams.of(text)
    context_columns, bigrams = _describe_contexts(words, word_bigrams, word_tags, vocabulary.has_letter)
    same_contexts = HashTable.summed(
        hashed.hashes[:, Form.ROMANISED], tags_in_same_contexts(word_bigrams, word_tags) * counts[:, None]
    )
    is_kept = counts >= LEAST_CONTEXT_COUNT

    pooled_treebanks = TreebankSummary.empty(len(tagset), text.device)
    similarities = torch.stack([*similarity.values(), counts.new_zeros(())])
    if treebanks:
        pooled_treebanks = pool_treebanks(list(treebanks.values()), similarities[:-1])
    no_clitics = HashTable.empty(len(tagset) + 1 + context_columns.shape[1], text.device)
    return FeatureTables(
        tagset=tagset,
        hashes=hashed.hashes,
        mean_votes=(pooled / counts[:, None]).half(),
        counts=counts,
        affixes=affixes,
        contexts=HashTable.summed(hashed.hashes[is_kept, Form.ROMANISED], context_columns[is_kept]),
        same_contexts=HashTable(same_contexts.hashes, normalise(same_contexts.values).half()),
        bigrams=bigrams,
        clitics=clitics or no_clitics,
        lexemes=lexemes,
        treebanks=pooled_treebanks,
        similarity=similarities.max(),
        capitalised_nouns=_capitalised_nouns(pooled / counts[:, None], vocabulary, tagset),
        worded_symbols=worded_symbols,
    )


def clitic_table(pieces: VotedText, clitics: Clitics) -> HashTable:
    """Give each clitic what a word has: its votes, its count, and what its contexts show."""
    pooled = pool_votes(pieces.votes, similarity={})
    # A piece with few votes is most often a rare stem, so it is taken to be like the mean piece.
    usual_tags = normalise(sharpen(pooled).sum(0))
    piece_tags = normalise(sharpen(pooled) * pooled.sum(1, keepdim=True) + PREDICTED_VOTES * usual_tags)
    context_columns, _ = _describe_contexts(pieces, WordBigrams.of(pieces.text), piece_tags, clitics.has_letter)
    rows = torch.cat([pooled, pieces.text.word_counts()[:, None], context_columns], 1)
    return HashTable.summed(clitics.hashes, rows[clitics.pieces])


def _describe_contexts(
    words: VotedText, word_bigrams: WordBigrams, word_tags: Float[Tensor, "word tag"], has_letter: Bool[Tensor, " word"]
) -> tuple[Float[Tensor, "word column"], Float[Tensor, "tag+1 tag+1"]]:
    """Return the rows of `FeatureTables.contexts`, which are sums over each word's tokens, and the tag bigrams."""
    contexts = count_contexts(words.text, word_bigrams, word_tags, has_letter)
    attachment = words.attachment * words.text.word_counts()[:, None]
    columns = torch.cat([contexts.before, contexts.after, contexts.similar, attachment], 1)
    bigrams = contexts.bigrams + BIGRAM_SMOOTHING
    return columns, bigrams / bigrams.sum()


def _capitalised_nouns(mean_votes: Float[Tensor, "word tag"], vocabulary: Vocabulary, tagset: tuple[str, ...]) -> float:
    """Return the share of the words voted NOUN that have a capital where they follow another word."""
    noun_votes = mean_votes[:, tagset.index("NOUN")]
    is_unclear = (noun_votes < CLEAR_NOUN_SHARE * mean_votes.sum(1)) | vocabulary.capital_rates.isnan()
    return float(normalise(noun_votes.masked_fill(is_unclear, 0)) @ vocabulary.capital_rates.nan_to_num(0))
