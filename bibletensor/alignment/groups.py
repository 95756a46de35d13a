"""A group of blocks, which lie one after another in flat tensors. A GPU's kernels take a whole group at a launch."""

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple, TypeVar, cast

import torch
from jaxtyping import Int32, Shaped
from torch import Tensor

from bibletensor.alignment.blocks import BlockShape
from bibletensor.alignment.directions import SOURCE, BothSides

Result = TypeVar("Result")


class BlockGroup(NamedTuple):
    """The cells of some blocks."""

    pairs: Int32[Tensor, "cell"]  # The number of each cell's word pair.
    shapes: list[BlockShape]
    lengths: BothSides[Int32[Tensor, "column"]]  # These are 0 for an empty column. With them a kernel skips padding.


def cell_grids(values: Shaped[Tensor, "cell"], shapes: list[BlockShape]) -> list[Shaped[Tensor, "source target verse"]]:
    """View the cells' values block by block."""
    return _views(values, [(shape.source, shape.target, shape.verse) for shape in shapes])


def slot_grids(
    values: Shaped[Tensor, "slot"], shapes: list[BlockShape], language: int
) -> list[Shaped[Tensor, "#source #target verse"]]:
    """View one language's values block by block, shaped to broadcast against the cells."""
    if language == SOURCE:
        return _views(values, [(shape.source, 1, shape.verse) for shape in shapes])
    return _views(values, [(1, shape.target, shape.verse) for shape in shapes])


def position_grids(
    values: Shaped[Tensor, "slot"], shapes: list[BlockShape], language: int
) -> list[Shaped[Tensor, "position verse"]]:
    """Like `slot_grids`, but without an axis for the other language."""
    return _views(values, [(shape[language], shape.verse) for shape in shapes])


def _views(values: Tensor, sizes: Sequence[tuple[int, ...]]) -> list[Tensor]:
    pieces = values.split([prod(size) for size in sizes])
    return [piece.view(size) for piece, size in zip(pieces, sizes, strict=True)]


def join_results(results: Sequence[Result]) -> Result:
    """Join the results of consecutive blocks or groups: flat tensors, or named tuples of them, in which None stays."""
    first: Any = results[0]
    if len(results) == 1 or first is None:
        return results[0]
    if isinstance(first, Tensor):
        return cast(Result, torch.cat(cast(list[Tensor], results)))
    return cast(Result, first._make(map(join_results, zip(*results, strict=True))))
