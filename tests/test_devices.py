"""Inner steps run on the meta device, which holds no values: so they read nothing back to the host."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bibletensor.alignment.diagonal import DiagonalPrior
from bibletensor.alignment.hmm import Direction, Parameters, run_block
from bibletensor.alignment.ibm2 import Block, count_block, decode_block, estimate_table
from bibletensor.alignment.settings import Ibm2Settings
from bibletensor.chain.forward import filter_forward, sample_backward, smooth_backward, step_matrices
from bibletensor.chain.viterbi import Lattice, decode_bigrams, decode_trigrams
from bibletensor.devices import parallel_map


class StaysOnDevice(TorchDispatchMode):
    ops = 0

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.ops += 1
        assert function is not torch.ops.aten._local_scalar_dense.default, "host read"
        result = function(*args, **(kwargs or {}))
        tensors = [value for value in tree_leaves((args, kwargs, result)) if isinstance(value, torch.Tensor)]
        assert all(value.is_meta or value.ndim == 0 for value in tensors), f"{function} mixes devices"
        return result


def floats(*shape):
    return torch.empty(shape, device="meta")


def integers(*shape, dtype=torch.int64):
    return torch.empty(shape, device="meta", dtype=dtype)


def em_pass(verses):
    block = Block(integers(5, 7, verses, dtype=torch.int32), floats(5, 1, verses), floats(1, 7, verses), 0)
    count_block(block, floats(99), floats(), floats(1, 7, verses), integers(99))
    decode_block(block, floats(99), floats(), floats(1, 7, verses))
    estimate_table(integers(99), integers(99), integers(9), Ibm2Settings())
    DiagonalPrior(integers(verses), floats(8), floats(2, 8), floats(2, 8)).step(floats(), floats(8), floats())


def bigram_decoding(verses):
    decode_bigrams(floats(4, 3 * verses - 1), floats(4, 4), [verses, verses, verses - 1])


def trigram_decoding(verses):
    arcs = [integers(8 * verses)] * 3
    lattice = Lattice(
        [verses] * 5, integers(9 * verses), integers(5 * verses), [2 * verses] * 4, *arcs, floats(8 * verses)
    )
    decode_trigrams(lattice, floats(16, 4))


def hmm_alignment(verses):
    sides = floats(5, 1, verses), floats(1, 7, verses)
    directions = tuple(Direction(axis, sides[axis], sides[1 - axis], sides[axis], sides[1 - axis]) for axis in (0, 1))
    parameters, index = Parameters(floats(99), [], [], [floats(81)] * 2), integers(5, 7, verses, dtype=torch.int32)
    for prior, counts in ((floats(5, 7, verses), integers(99)), (None, integers(99)), (None, None)):
        run_block(index, prior, directions, parameters, counts)


def filtering_and_sampling(verses):
    matrices = step_matrices(floats(2, 4, 4, 4))
    filtered = filter_forward(floats(2, 4, 3 * verses - 1), matrices, [verses, verses, verses - 1])
    smooth_backward(filtered, matrices)
    sample_backward(filtered, matrices, floats(2, 1, 3 * verses - 1))


@pytest.mark.parametrize("step", [em_pass, hmm_alignment, bigram_decoding, trigram_decoding, filtering_and_sampling])
def test_inner_steps_stay_on_the_device_and_launch_as_much_for_any_number_of_verses(step):
    counts = []
    for verses in (3, 3000):
        with StaysOnDevice() as mode:
            step(verses)
        counts.append(mode.ops)
    assert counts[0] == counts[1] > 0


@pytest.mark.parametrize("fault", [lambda: floats(2).sum().item(), lambda: floats(2)[torch.tensor([0, 1])]])
def test_the_guard_notices_host_reads_and_mixed_devices(fault):
    with pytest.raises(AssertionError), StaysOnDevice():
        fault()


def test_parallel_map_keeps_order_and_restores_the_threads():
    threads = torch.get_num_threads()
    assert list(parallel_map(lambda value: value * 2, range(9), torch.device("cpu"))) == list(range(0, 18, 2))
    assert torch.get_num_threads() == threads
