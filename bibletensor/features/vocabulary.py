"""What a Bible's words show without any tag: their hashes, counts and capitals, and the pieces that they are made of.

All the work on strings is here, so that it can be done apart from the device, and cached.
"""

from dataclasses import dataclass, replace
from typing import Self

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from bibletensor.corpus.bible import Bible
from bibletensor.corpus.pieces import Segmenter
from bibletensor.corpus.text import Text
from bibletensor.features.hashing import HashedWords, hash_words
from bibletensor.features.spelling import capitalised

CLITIC_RATIO = 10  # A clitic is this many times commoner as a piece than as a word.


def _has_letter(text: Text) -> Bool[Tensor, " word"]:
    flags = [word.isalpha() or any(map(str.isalpha, word)) for word in text.words]
    return torch.tensor(flags, dtype=torch.bool, device=text.device)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The lower-case words of a text, in the order of `text.keyed`."""

    hashed: HashedWords
    lengths: Int[Tensor, " word"]
    has_letter: Bool[Tensor, " word"]
    capital_rates: Float[Tensor, " word"]  # Of its tokens that follow a word, this share has a capital. It may be NaN.

    @classmethod
    def of(cls, text: Text) -> Self:
        """Describe the words of a text that has its capitals."""
        device = text.device
        keyed = text.keyed
        is_word = torch.tensor([word[:1].isalpha() for word in text.words], device=device)
        follows_word = text.shifted(is_word[text.tokens], -1, False)
        has_capital = follows_word & capitalised(text.words, device).bool()[text.tokens]
        capital_counts = keyed.tokens[has_capital].bincount(minlength=len(keyed.words))
        return cls(
            hashed=HashedWords.of(keyed.words, device),
            lengths=torch.tensor(list(map(len, keyed.words)), dtype=torch.int32, device=device),
            has_letter=_has_letter(keyed),
            capital_rates=capital_counts / keyed.tokens[follows_word].bincount(minlength=len(keyed.words)),
        )


@dataclass(frozen=True, eq=False)
class Clitics:
    """The affixes that a Bible seldom or never writes as words. A treebank's text may split them off all the same."""

    pieces: Int[Tensor, " clitic"]  # Each is an index into the words of the Bible in pieces.
    hashes: Int[Tensor, " clitic"]
    has_letter: Bool[Tensor, " piece"]

    @classmethod
    def of(cls, pieces: Text) -> Self:
        """Find the clitics of a Bible in pieces. Of a prefix and a suffix that are spelled alike, take the commoner."""
        counts = dict(zip(pieces.words, pieces.word_counts().tolist(), strict=True))
        affixes = sorted((piece for piece in counts if piece != piece.strip()), key=counts.__getitem__)
        clitics = {
            affix.strip(): pieces.word_ids[affix]
            for affix in affixes
            if counts[affix] > CLITIC_RATIO * counts.get(affix.strip(), 0)
        }
        ids = torch.tensor(list(clitics.values()), dtype=torch.int64, device=pieces.device)
        return cls(ids, hash_words(list(clitics), pieces.device), _has_letter(pieces))


@dataclass(frozen=True, eq=False)
class Segmentation:
    """A Bible's words, and their pieces."""

    vocabulary: Vocabulary
    clitics: Clitics
    in_pieces: Bible | None  # Its tokens are pieces. It is None if there is no clitic that needs their votes.

    @classmethod
    def of(cls, bible: Bible) -> Self:
        """Learn a Bible's affixes, and cut its words at them."""
        words = bible.lower_case
        segmenter = Segmenter.learn(dict(zip(words.words, words.word_counts().tolist(), strict=True)))
        by_word = Text.from_sentences(map(segmenter.split, words.words)).to(words.device)
        in_pieces = replace(bible, text=words.spelled_out(by_word))
        clitics = Clitics.of(in_pieces.lower_case)
        return cls(Vocabulary.of(bible.text), clitics, in_pieces if len(clitics.pieces) else None)
