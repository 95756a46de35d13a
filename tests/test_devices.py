"""Inner steps run on the meta device, which holds no values: so they read nothing back to the host."""

from dataclasses import is_dataclass, replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from bibletensor.alignment.cells import index_cells
from bibletensor.alignment.diagonal import DiagonalPrior
from bibletensor.alignment.hmm import Direction, run_block, train_hmm
from bibletensor.alignment.ibm2 import Block, View, count_block, decode_block, train_ibm2
from bibletensor.alignment.pairs import PackedLinks, PairAlignment
from bibletensor.alignment.settings import HmmSettings, Ibm2Settings
from bibletensor.alignment.tensor import AlignmentTensor
from bibletensor.chain.forward import filter_forward, sample_backward, smooth_backward, step_matrices
from bibletensor.chain.viterbi import Lattice, decode_bigrams, decode_trigrams
from bibletensor.corpus.bible import Bible
from bibletensor.corpus.text import Text
from bibletensor.projection.voting import add_votes
from bibletensor.runtime.devices import parallel_map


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
    sides = floats(5, 1, verses), floats(1, 7, verses)
    views = [View(sides[1 - axis], sides[1 - axis]) for axis in (0, 1)]
    block = Block(integers(5, 7, verses, dtype=torch.int32), sides, [floats(verses)] * 2, views)
    count_block(block, integers(99), integers(99), True)
    decode_block(block, integers(99))
    prior = DiagonalPrior(integers(verses), integers(8), integers(3), floats(8), floats(2, 8), floats(2, 8))
    prior.step(floats(2), integers(8), integers(2))


def voting(verses):
    text = Text([], integers(9 * verses), integers(verses + 1))
    bibles = {name: Bible(text, integers(verses), integers(verses), None, {}) for name in "ab"}
    packed = PackedLinks(
        *(
            integers(size, dtype=dtype)
            for size, dtype in ((8 * verses, torch.uint8), (2, torch.int16), (8 * verses, torch.uint8))
        )
    )
    tensor = AlignmentTensor(bibles, lambda *_: PairAlignment(packed, packed, None, None))
    for has_bridges in (False, True):
        for bible in bibles.values():
            vars(bible)["_has_bridges"] = has_bridges
        votes, tags = integers(9 * verses, 12, dtype=torch.int32), integers(9 * verses, dtype=torch.int8)
        add_votes(votes, tensor.shared_links("a", "b", mutual=True), tags, True)


def bigram_decoding(verses):
    decode_bigrams(floats(4, 3 * verses - 1), floats(4, 4), [verses, verses, verses - 1])


def trigram_decoding(verses):
    arcs = [integers(8 * verses)] * 3
    lattice = Lattice(
        [verses] * 5, integers(9 * verses), integers(5 * verses), [2 * verses] * 4, *arcs, floats(8 * verses)
    )
    decode_trigrams(lattice, floats(16, 4))


def hmm_alignment(verses):
    sides, index = (floats(5, 1, 2, verses), floats(1, 7, 2, verses)), integers(5, 7, 2, verses, dtype=torch.int32)
    directions = [Direction(axis, *[sides[axis], sides[1 - axis]] * 2, floats(2, 81)) for axis in (0, 1)]
    for prior, counts in ((floats(5, 7, 2, verses), integers(99)), (None, integers(99)), (None, None)):
        run_block(index, prior, directions, floats(99), counts)


def filtering_and_sampling(verses):
    matrices = step_matrices(floats(2, 4, 4, 4))
    filtered = filter_forward(floats(2, 4, 3 * verses - 1), matrices, [verses, verses, verses - 1])
    smooth_backward(filtered, matrices)
    sample_backward(filtered, matrices, floats(2, 1, 3 * verses - 1))


@pytest.mark.parametrize(
    "step", [em_pass, voting, hmm_alignment, bigram_decoding, trigram_decoding, filtering_and_sampling]
)
def test_inner_steps_stay_on_the_device_and_launch_as_much_for_any_number_of_verses(step):
    counts = []
    for verses in (3, 3000):
        with StaysOnDevice() as mode:
            step(verses)
        counts.append(mode.ops)
    assert counts[0] == counts[1] > 0


def on_meta(value):
    if isinstance(value, torch.Tensor):
        return value.to("meta")
    if is_dataclass(value):
        return replace(value, **{name: on_meta(part) for name, part in vars(value).items()})
    if hasattr(value, "_fields"):
        return value._make(map(on_meta, value))
    return type(value)(map(on_meta, value)) if isinstance(value, list | tuple) else value


@pytest.mark.parametrize(("train", "settings"), [(train_ibm2, Ibm2Settings()), (train_hmm, HmmSettings())])
def test_all_of_em_stays_on_the_device_and_launches_as_much_for_any_number_of_pairs(train, settings, monkeypatch):
    monkeypatch.setattr("bibletensor.runtime.devices.WIDE_TYPES", {"cpu", "meta"})
    text, counts = Text.from_sentences([list("abc"), list("abcde")]), []
    for members in (2, 20):
        cells = index_cells([text] * members, [text] * members)
        prior = on_meta(DiagonalPrior.of(*[cells.sides[0].lengths] * 2, cells.layout.members[cells.layout.columns]))
        cells = on_meta(cells)
        with monkeypatch.context() as patches, StaysOnDevice() as mode:
            patches.setattr(DiagonalPrior, "of", lambda *_, prior=prior: prior)  # made before EM, from the lengths
            train(cells, settings)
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
