"""Pickling a stage's function for another process, which has a device and a monitor of its own."""

import io
import pickle
from functools import cache
from typing import Any

import torch
from torch import Tensor

from bibletensor.runtime.monitor import Monitor

_DEVICE = "device"
_MONITOR = "monitor"
_CACHED_FUNCTION = type(cache(len))


def pack(task: Any) -> bytes:
    """Pickle a function with all that it refers to. A cached function arrives with nothing in its cache."""
    import cloudpickle  # A small run need not wait for this import.

    class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> str | None:
            if isinstance(value, Monitor):
                return _MONITOR
            return _DEVICE if isinstance(value, torch.device) and value.type != "cpu" else None

        def reducer_override(self, value: Any) -> Any:
            if type(value) is Tensor and value.layout == torch.strided and not value.requires_grad:
                # Torch would pickle the whole storage of a view, and the number of the sender's GPU.
                content = (
                    value.to("cpu", copy=True, memory_format=torch.contiguous_format).view(-1).view(torch.uint8).numpy()
                )
                return _tensor, (content, value.dtype, value.shape, value.device)
            if isinstance(value, _CACHED_FUNCTION):
                return cache, (value.__wrapped__,)
            return super().reducer_override(value)

    message = io.BytesIO()
    Pickler(message).dump(task)
    return message.getvalue()


def unpack(message: bytes, device: torch.device, monitor: Monitor) -> Any:
    """Return what was packed, with this device in place of the sender's GPU, and this monitor in place of the run's."""

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return {_DEVICE: device, _MONITOR: monitor}[name]

    return Unpickler(io.BytesIO(message)).load()


def _tensor(content: Any, dtype: torch.dtype, shape: torch.Size, device: torch.device) -> Tensor:
    values = torch.empty(shape, dtype=dtype)
    values.view(-1).view(torch.uint8).numpy()[:] = content
    return values.to(device)
