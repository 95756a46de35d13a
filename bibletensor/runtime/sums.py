"""Sums of floats by index that give the same bits in every run.

CUDA's `index_add_`, `scatter_add_`, weighted `bincount` and sparse products add with atomics, in the order in which
threads happen to arrive. With floats, one seed would then give different models. Sums of integers are exact in any
order, and need none of this.
"""

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn.functional import embedding_bag

from bibletensor.runtime.devices import is_wide

BAG_SIZE = 256  # One thread adds up a bag, so a frequent index is split into many bags.


def ordered_index_add_(
    totals: Float[Tensor, "row *column"], indices: Int[Tensor, " item"], values: Float[Tensor, "item *column"]
) -> Float[Tensor, "row *column"]:
    """Do `totals.index_add_(0, indices, values)`, in an order that depends only on each row's own values.

    A CPU does just that, as any device does for integers. A wide device sorts floats by row, sums them in bags, and
    sums each row's bags. Nothing is read back to the host.
    """
    if not (is_wide(totals.device) and values.is_floating_point() and values.numel()):
        return totals.index_add_(0, indices, values)
    device = totals.device
    rows, order = indices.long().sort(stable=True)
    row_starts = torch.searchsorted(rows, torch.arange(len(totals) + 1, device=device))
    rank_in_row = torch.arange(len(rows), device=device) - row_starts[rows]
    bags = (rank_in_row % BAG_SIZE == 0).cumsum(0) - 1

    # Counting the bags would be a host read, so there are spare ones at the end, which are empty and in no row.
    every_bag = torch.arange(min(len(rows), len(totals) + len(rows) // BAG_SIZE), device=device)
    bag_starts = torch.searchsorted(bags, every_bag)
    bag_sums = embedding_bag(order, values.reshape(len(rows), -1), bag_starts, mode="sum")
    first_bags = torch.searchsorted(bag_starts, row_starts)
    row_sums = embedding_bag(every_bag, bag_sums, first_bags, mode="sum")[:-1]
    return totals.add_(row_sums.view(totals.shape))
