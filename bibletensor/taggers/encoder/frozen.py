"""A word's features under a frozen encoder: the mean over its pieces, and over some of the middle layers."""

from functools import cache
from itertools import chain
from threading import Lock
from typing import NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import embedding_bag, pad

from bibletensor.corpus.text import Text, offsets_of
from bibletensor.runtime.devices import is_wide
from bibletensor.taggers.encoder.loading import EncoderName, open_encoder
from bibletensor.taggers.encoder.windows import Batch, batch_windows, cut_windows

DEPTH = 5 / 12  # The later layers of an encoder say no more about tags, so only this share of them is run.
AVERAGED_LAYERS = 2
MOST_WORD_PIECES = 16
LONGEST_WINDOW = 250
RESERVED_POSITIONS = 6  # An encoder keeps a few of its positions for special pieces.
CPU_BATCH_PIECES = 1024
GPU_BATCH_PIECES = 32_768
RARE_LETTER = "\N{GOTHIC LETTER AHSA}"  # No vocabulary joins this to a space.
CLITIC_MARK = "_"  # Some treebanks write this on the side where a clitic was split off.

_opening = Lock()


class Encoded(NamedTuple):
    """A text as an encoder has read it."""

    features: Float[Tensor, "token feature"]  # These are in half precision.
    pieces: Int[Tensor, " token"]  # This is the number of the token's pieces, or 0 if the encoder knows none of them.


def precision(device: torch.device) -> torch.dtype:
    """Return half precision wherever the hardware multiplies in it."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class FrozenEncoder:
    """A pretrained encoder on a device."""

    def __init__(self, name: EncoderName, device: torch.device) -> None:
        self._tokeniser, network, config = open_encoder(name, DEPTH, precision(device))
        self._network = network.to(device)
        self._width = config.hidden_size
        positions = getattr(config, "max_position_embeddings", LONGEST_WINDOW + RESERVED_POSITIONS)
        self._longest = min(LONGEST_WINDOW, positions - RESERVED_POSITIONS)
        self._padding = self._tokeniser.pad_token_id or 0
        self._unknown = self._tokeniser.unk_token_id or self._padding
        self._special = torch.tensor(self._tokeniser.all_special_ids, device=device)
        self._tokenising = Lock()

        # Some tokenisers give the space before a word a piece of its own. Punctuation, clitics and the words of
        # unspaced scripts were never met after one, so that piece is left out.
        first_piece = self._tokeniser(RARE_LETTER, add_special_tokens=False)["input_ids"][:1]
        self._space = None if self._tokeniser.decode(first_piece).strip() else first_piece

        # The special pieces around any word are those that open and close every sentence.
        example = self._tokeniser("a", return_special_tokens_mask=True)
        is_special = example["special_tokens_mask"]
        example_ids = torch.tensor(example["input_ids"], device=device)
        self._opening = example_ids[: is_special.index(0)]
        self._closing = example_ids[len(is_special) - is_special[::-1].index(0) :]

    def encode(self, text: Text) -> Encoded:
        """Read a text that has at least one token. Its memory grows with its length."""
        pieces = self._cut(text)
        owners = pieces.sentence_ids()
        by_piece = torch.empty(len(owners) + 1, self._width, dtype=torch.float16, device=text.device)
        windows = cut_windows(pieces.offsets[text.offsets], self._longest)
        for batch in batch_windows(windows, GPU_BATCH_PIECES if is_wide(text.device) else CPU_BATCH_PIECES):
            rows = torch.where(batch.is_core, batch.pieces, len(owners))  # The last row takes what is not wanted.
            by_piece[rows] = self._read(pieces.tokens, batch).half()
        every_piece = torch.arange(len(owners), device=text.device)
        means = embedding_bag(every_piece, by_piece, pieces.offsets[:-1], mode="mean")
        known_pieces = torch.zeros_like(text.tokens).index_add_(0, owners, (pieces.tokens != self._unknown).long())
        return Encoded(means, pieces.lengths.masked_fill(known_pieces == 0, 0))

    def _cut(self, text: Text) -> Text:
        """Return a text whose sentences are the tokens of this one, and whose tokens are the encoder's pieces."""
        words = [word.strip(CLITIC_MARK) or word for word in text.words]
        with self._tokenising:
            cut = self._tokeniser(words, add_special_tokens=False, verbose=False)
        # A word that yields no piece, such as a control character, is unknown. So is one that spells a special piece.
        unspaced = [pieces[1:] if pieces[:1] == self._space else pieces for pieces in cut["input_ids"]]
        by_word = [pieces[:MOST_WORD_PIECES] or [self._unknown] for pieces in unspaced]
        ids = text.tokens.new_tensor(list(chain.from_iterable(by_word)))
        ids.masked_fill_(torch.isin(ids, self._special), self._unknown)
        return Text([], ids, offsets_of(text.tokens.new_tensor(list(map(len, by_word))))).select(text.tokens)

    def _read(self, piece_ids: Int[Tensor, " piece"], batch: Batch) -> Float[Tensor, "window place feature"]:
        windows, places = batch.pieces.shape
        before = len(self._opening)
        after = len(self._closing)
        ids = piece_ids[batch.pieces].masked_fill_(~batch.is_piece, self._padding)
        ids = pad(ids, (before, after), value=self._padding)
        ends = before + batch.is_piece.sum(1, keepdim=True)
        ids[:, :before] = self._opening
        ids.scatter_(1, ends + torch.arange(after, device=ids.device), self._closing.expand(windows, -1))
        is_read = torch.arange(ids.shape[1], device=ids.device) < ends + after
        layers = self._network(input_ids=ids, attention_mask=is_read.long(), output_hidden_states=True).hidden_states
        return torch.stack(layers[-AVERAGED_LAYERS:])[:, :, before : before + places].mean(0)


def frozen_encoder(name: EncoderName, device: torch.device) -> FrozenEncoder:
    """Return an encoder, which is opened only once however many models and threads use it."""
    with _opening:
        return _opened(name, device)


_opened = cache(FrozenEncoder)
