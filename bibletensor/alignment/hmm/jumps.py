"""The HMM's model of word order (Vogel, Ney and Tillmann 1996): a weight w(d) for each width of jump.

From position k, the next link goes to position i with the probability

    a(i | k) = w(i - k) / Σ_i' w(i' - k)

Each step of forward-backward multiplies by the matrix w(i - k). Jumps of FARTHEST_JUMP or more weigh alike, so for
long verses only a band of that matrix is built, and a step takes time in proportion to the verse's length.
"""

from typing import Protocol

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import pad

FARTHEST_JUMP = 40  # Farther jumps weigh the same as this one.
JUMP_UNIT = 256  # An expected count of one jump is held as this integer.
FIRST_DECAY = 1.5  # Before training, w(d) = (1 + |d - 1|) ** -FIRST_DECAY, which favours the next position.
JUMP_FLOOR = 0.003  # This is added to each jump's probability, so that no word order is ruled out.
WIDEST_DENSE = 400  # Up to this many positions, one product with the whole matrix is faster than the band's steps.


def first_jump_weights(device: torch.device) -> Float[Tensor, "jump"]:
    """Return w before training, for the jumps from -FARTHEST_JUMP to FARTHEST_JUMP."""
    jumps = torch.arange(-FARTHEST_JUMP, FARTHEST_JUMP + 1, device=device)
    return (1 + (jumps - 1).abs()) ** -FIRST_DECAY


def estimate_jump_weights(counts: Int[Tensor, "member jump"]) -> Float[Tensor, "member jump"]:
    """The M-step: w(d) = (c(d) + 1) / Σ_d' (c(d') + 1) + JUMP_FLOOR.

    The two outermost jumps stand for all the farther ones and are not counted, so each takes its neighbour's count.
    """
    smoothed = torch.cat([counts[:, 1:2], counts[:, 1:-1], counts[:, -2:-1]], 1) + JUMP_UNIT
    return smoothed / smoothed.sum(1, keepdim=True) + JUMP_FLOOR


def weight_index(jumps: Int[Tensor, "*shape"]) -> Int[Tensor, "*shape"]:
    """Return the place of each jump's weight."""
    return jumps.clamp(-FARTHEST_JUMP, FARTHEST_JUMP).add_(FARTHEST_JUMP)


class JumpMatrix(Protocol):
    """The matrix w(to - from) of each tile of a block. Its verses share it."""

    width: int

    def arrive(self, departures: Float[Tensor, "tile from verse"], out: Float[Tensor, "tile to verse"]) -> None:
        """Write Σ_from w(to - from) departures(from)."""

    def add_returns_(self, sums: Float[Tensor, "tile from verse"], arrivals: Float[Tensor, "tile to verse"]) -> None:
        """Add Σ_to w(to - from) arrivals(to) to the sums."""

    def count(
        self,
        departures: Float[Tensor, "step tile from verse"],
        arrivals: Float[Tensor, "step tile to verse"],
        unit: int,
    ) -> Int[Tensor, "tile jump"]:
        """Sum unit departures(from) w(to - from) arrivals(to) by jump. The two outermost jumps get 0."""


def jump_matrix(weights: Float[Tensor, "tile jump"], width: int) -> JumpMatrix:
    """Return the matrix for verses of up to `width` positions."""
    return _DenseMatrix(weights, width) if width <= WIDEST_DENSE else _BandedMatrix(weights, width)


def _count_by_jump(moves: Float[Tensor, "tile to from"], indices: Int[Tensor, "to from"]) -> Int[Tensor, "tile jump"]:
    counts = indices.new_zeros(len(moves), 2 * FARTHEST_JUMP + 1)
    counts.index_add_(1, indices.flatten(), moves.flatten(1).long())
    return pad(counts[:, 1:-1], (1, 1))


def _matrices(weights: Float[Tensor, "tile jump"], indices: Int[Tensor, "to from"]) -> Float[Tensor, "tile to from"]:
    return weights.index_select(1, indices.flatten()).unflatten(1, indices.shape)


class _DenseMatrix:
    """The whole matrix."""

    def __init__(self, weights: Float[Tensor, "tile jump"], width: int) -> None:
        positions = torch.arange(width, device=weights.device)
        self.width = width
        self._indices = weight_index(positions[:, None] - positions)
        self._matrix = _matrices(weights, self._indices)
        self._transposed = self._matrix.mT

    def arrive(self, departures: Tensor, out: Tensor) -> None:
        torch.bmm(self._matrix, departures, out=out)

    def add_returns_(self, sums: Tensor, arrivals: Tensor) -> None:
        sums.baddbmm_(self._transposed, arrivals)

    def count(self, departures: Tensor, arrivals: Tensor, unit: int) -> Tensor:
        by_position = "step tile position verse -> tile position (step verse)"
        moves = rearrange(arrivals, by_position).bmm(rearrange(departures, by_position).mT)
        return _count_by_jump(moves.mul_(self._matrix).mul_(unit), self._indices)


class _BandedMatrix:
    """The matrix in square chunks of FARTHEST_JUMP positions.

    A chunk's *window* is itself and its two neighbours, and all chunks have the same weights from their windows.
    Every jump from outside the window is a farthest one, so those chunks count only through their sums.
    """

    def __init__(self, weights: Float[Tensor, "tile jump"], width: int) -> None:
        window = torch.arange(-FARTHEST_JUMP, 2 * FARTHEST_JUMP, device=weights.device)
        self.width = width
        self._chunk_count = -(-width // FARTHEST_JUMP)
        self._indices = weight_index(window[FARTHEST_JUMP:-FARTHEST_JUMP, None] - window)
        self._band = _matrices(weights, self._indices)
        self._transposed_band = _matrices(weights.flip(1), self._indices)

        chunks = torch.arange(self._chunk_count, device=weights.device)
        distances = chunks[:, None] - chunks
        self._far = _matrices(weights, weight_index(distances * FARTHEST_JUMP)) * (distances.abs() > 1)

    def arrive(self, departures: Tensor, out: Tensor) -> None:
        out.copy_(self._multiply(self._band, self._far, departures))

    def add_returns_(self, sums: Tensor, arrivals: Tensor) -> None:
        sums.add_(self._multiply(self._transposed_band, self._far.mT, arrivals))

    def count(self, departures: Tensor, arrivals: Tensor, unit: int) -> Tensor:
        by_position = "step tile position verse -> tile position (step verse)"
        windows = self._windows(rearrange(departures, by_position))
        chunks = self._windows(rearrange(arrivals, by_position))[..., FARTHEST_JUMP:-FARTHEST_JUMP]
        # The windows of a tile overlap in memory, and one product for each tile spares copying them.
        moves = torch.stack([to.mT.bmm(start).sum(0) for to, start in zip(chunks, windows, strict=True)])
        return _count_by_jump(moves.mul_(self._band).mul_(unit), self._indices)

    def _windows(self, values: Float[Tensor, "tile position verse"]) -> Float[Tensor, "tile chunk verse window"]:
        after = (self._chunk_count + 1) * FARTHEST_JUMP - self.width
        return pad(values, (0, 0, FARTHEST_JUMP, after)).unfold(1, 3 * FARTHEST_JUMP, FARTHEST_JUMP)

    def _multiply(
        self,
        band: Float[Tensor, "tile position window"],
        far: Float[Tensor, "tile chunk chunk"],
        values: Float[Tensor, "tile position verse"],
    ) -> Float[Tensor, "tile position verse"]:
        windows = self._windows(values)
        from_afar = far.bmm(windows[..., FARTHEST_JUMP:-FARTHEST_JUMP].sum(-1))
        products = torch.baddbmm(from_afar.flatten(1)[..., None], windows.flatten(1, 2), band.mT)
        return products.unflatten(1, from_afar.shape[1:]).mT.flatten(1, 2)[:, : self.width]
