"""Sums of floats in a fixed order."""

import pytest
import torch
from meta_device import count_operations, floats, integers
from unordered import UnorderedSums

from bibletensor.alignment.sums import ordered_sum
from bibletensor.runtime.sums import ordered_index_add_


@pytest.mark.parametrize("length", [1, 2, 7, 96])
def test_a_sum_has_the_same_bits_alone_as_in_a_batch(length, device, as_gpu):
    values = torch.rand(5, length, 9, device=device)
    before = values.clone()
    with as_gpu():
        together = ordered_sum(values, 1)
        alone = ordered_sum(values[2:3, :, 4:5].clone(), 1)
    assert torch.equal(alone, together[2:3, :, 4:5])
    assert torch.allclose(together, values.sum(1, keepdim=True))
    assert torch.equal(values, before)


@pytest.mark.parametrize("columns", [(), (3,), (2, 3)])
@pytest.mark.parametrize("counts", [[0, 0], [1, 1, 1], [0, 700, 0, 256, 257, 1, 0], [512]])
def test_an_ordered_index_add_is_an_index_add(counts, columns, device, as_gpu):
    indices = torch.repeat_interleave(torch.tensor(counts))[torch.randperm(sum(counts))].to(device)
    values = torch.randn(len(indices), *columns, dtype=torch.float64, device=device, requires_grad=True)
    totals = torch.randn(len(counts), *columns, dtype=torch.float64, device=device)
    with as_gpu(), UnorderedSums() as unordered:
        found = ordered_index_add_(totals.clone(), indices.int(), values)
        found.square().sum().backward()
    assert not unordered.places
    torch.testing.assert_close(found, totals.index_add(0, indices, values))
    torch.testing.assert_close(values.grad, 2 * found[indices])


def test_a_row_has_the_same_bits_whatever_the_other_rows_get(device, as_gpu):
    indices = torch.randint(3, (2000,), device=device)
    values = torch.rand(2000, 5, device=device)
    with as_gpu():
        together = ordered_index_add_(values.new_zeros(3, 5), indices, values)
        alone = ordered_index_add_(values.new_zeros(3, 5), indices[indices == 1], values[indices == 1])
    assert torch.equal(alone[1], together[1])


def test_an_ordered_index_add_reads_nothing_back(monkeypatch):
    monkeypatch.setattr("bibletensor.runtime.devices.WIDE_TYPES", {"meta"})
    assert count_operations(ordered_index_add_, floats(9, 2), integers(1000), floats(1000, 2)) < 30


@pytest.mark.parametrize(
    "fault",
    [
        lambda values, indices: values.index_add(0, indices, values),
        lambda values, indices: values.scatter_add(0, indices, values),
        lambda values, indices: indices.bincount(values),
        lambda values, indices: values.cumsum(0),
        lambda values, indices: torch.eye(3).to_sparse() @ values[:, None],
        lambda values, indices: values.requires_grad_().index_select(0, indices).sum().backward(),
    ],
)
def test_the_guard_notices_unordered_sums(fault):
    with UnorderedSums() as unordered:
        fault(torch.rand(3), torch.tensor([1, 1, 2]))
    assert unordered.places
