"""The executor's recovery, the cache's keys, and what counts as running out of memory."""

import errno
from pathlib import Path

import pytest
import torch

import bibletensor
from bibletensor.errors import RunStopped, UserError
from bibletensor.runtime.cache import STAGE_VERSIONS, Cache, stage_key
from bibletensor.runtime.devices import MOST_BATCH_ELEMENTS, batch_elements, pooled_map, smaller_batches
from bibletensor.runtime.executor import Executor
from bibletensor.runtime.records import DamagedRecord, Records, encode, encode_quickly

CPU = torch.device("cpu")
STORED_MODEL = Path(__file__).parent / "stored" / "brown-1.safetensors"


def windows_error(code):
    error = OSError(errno.EINVAL, "The paging file is too small for this operation to complete")
    error.winerror = code
    return error


OUT_OF_MEMORY_ERRORS = [
    MemoryError(),
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    torch.AcceleratorError("CUDA error: out of memory"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("CUDA error: CUSPARSE_STATUS_ALLOC_FAILED"),
    RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 8000000000 bytes."),
    RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 8000000000 bytes."),
    RuntimeError("bad allocation"),
    OSError(errno.ENOMEM, "Cannot allocate memory"),
    windows_error(1455),
]


@pytest.mark.parametrize("error", OUT_OF_MEMORY_ERRORS, ids=repr)
def test_a_job_that_runs_out_of_memory_is_tried_again_without_the_memo(error):
    executor = Executor("cpu", gigabytes=1)
    memo = executor.memo(1000)
    memo.put("links", "kept")

    def job(name):
        if memo.get("links"):
            raise error
        return name.upper()

    assert executor.map("Stage", job, {"a": 1, "b": 2}) == ({"a": "A", "b": "B"}, {})


def test_a_gpu_takes_smaller_steps_until_a_job_fits_and_later_stages_start_afresh(as_gpu):
    def job(name):
        if name == "huge" or batch_elements(CPU) > MOST_BATCH_ELEMENTS // 4:
            raise MemoryError
        return batch_elements(CPU)

    with as_gpu():
        done, failed = Executor("cpu", gigabytes=1).map("Stage", job, {"large": 1, "huge": 2})
        assert batch_elements(CPU) == MOST_BATCH_ELEMENTS
    assert done == {"large": MOST_BATCH_ELEMENTS // 4}
    assert "does not fit in memory" in failed["huge"]


def test_smaller_batches_reach_the_threads_of_a_job(as_gpu):
    with as_gpu(), smaller_batches(3):
        sizes = list(pooled_map(batch_elements, [CPU] * 4, workers=2, threads_each=1))
    assert sizes == [MOST_BATCH_ELEMENTS // 8] * 4


def test_a_failure_costs_only_its_own_job_unless_it_would_fail_them_all():
    errors = {"mistake": UserError("Mend it."), "fault": KeyError("odd"), "disk": RunStopped("The disk is full.")}

    def job(name):
        if name in errors:
            raise errors[name]
        return name

    executor = Executor("cpu", gigabytes=1)
    done, failed = executor.map("Stage", job, dict.fromkeys(["mistake", "fine", "fault"], 1))
    assert done == {"fine": "fine"}
    assert failed["mistake"] == "Mend it."
    assert "A fault in bibletensor (test_runtime.py" in failed["fault"]
    with pytest.raises(RunStopped):
        executor.map("Stage", job, {"fine": 1, "disk": 1})


@pytest.mark.parametrize("error", OUT_OF_MEMORY_ERRORS[:4], ids=repr)
def test_running_out_of_memory_while_loading_is_not_taken_for_damage(monkeypatch, error):
    def run_out(*_):
        raise error

    cache = Cache("cache", CPU)
    cache.put(stage_key("tags"), torch.ones(1))
    monkeypatch.setattr(Records, "_tensor", run_out)
    with pytest.raises(UserError, match="Memory ran out on cpu while loading"):
        bibletensor.load(STORED_MODEL, "cpu")
    with pytest.raises(type(error)):
        cache.get(stage_key("tags"), torch.Tensor, lambda: pytest.fail("The entry was computed again."))


def test_a_new_version_of_a_stage_renews_the_stages_after_it(monkeypatch):
    def keys():
        links = stage_key("links", "two Bibles")
        tags = stage_key("tags", "a treebank")
        networks = stage_key("networks", links, tags)
        return [tags, links, networks, stage_key("lexicons", [networks])]

    before = keys()
    monkeypatch.setitem(STAGE_VERSIONS, "links", 1000)
    assert [old != new for old, new in zip(before, keys(), strict=True)] == [False, True, True, True]


@pytest.mark.parametrize("write", [encode, encode_quickly])
def test_records_come_back_as_they_were_and_any_changed_byte_is_noticed(write):
    edges = [sign * (1 << bits) + step for bits in (7, 15, 31) for sign in (1, -1) for step in (-1, 0)]
    stored = {f"edge {edge}": torch.tensor([edge, 0, 1] * 100) for edge in [*edges, 2**63 - 1, -(2**63)]}
    for dtype in (torch.float16, torch.float32, torch.int64, torch.bool):
        stored[f"sparse {dtype}".replace(".", " ")] = torch.eye(30, dtype=dtype)[:, :29].T
    stored |= {"dense": torch.arange(1, 601).view(20, 30), "empty": torch.zeros(0, 3), "one": torch.tensor(7)}
    content = write(value=stored)
    torch.testing.assert_close(Records(content, CPU).stored("value"), stored, rtol=0, atol=0)
    for place in range(len(content) // 2, len(content), 499):
        with pytest.raises(DamagedRecord):
            Records(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :], CPU)
