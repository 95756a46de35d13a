"""The aligner's ordered sums."""

import pytest
import torch

from bibletensor.alignment.sums import ordered_sum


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
