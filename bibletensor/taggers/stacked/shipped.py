"""A file of taught networks, such as the one in the package. It has a network without each of its teachers."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.records import Stored, encode, stored_records
from bibletensor.taggers.stacked.network import Network

SHIPPED_NETWORKS = Path(__file__).parent / "weights" / "networks.safetensors"
NETWORKS_FORMAT = 1
LARGEST_STEP = 127  # A weight is stored in one byte, as a number of steps of a size that its row shares.


class TaughtNetwork(NamedTuple):
    """A network, and every language whose tags reached it, as teacher or as voter."""

    network: Network
    teachers: frozenset[str]  # These are matching keys, as in `SharedData.languages`.


def _to_bytes(weights: Tensor) -> Stored:
    step = (weights.abs().amax(-1, keepdim=True) / LARGEST_STEP).clamp(min=torch.finfo(weights.dtype).tiny)
    return {"steps": (weights / step).round().char(), "step": step}


def write_networks(path: Path, networks: Sequence[TaughtNetwork]) -> None:
    """Write networks for UD's tags, in the order in which they are to be preferred."""
    stored = {
        str(number): {
            "teachers": sorted(taught.teachers),
            "weights": {name: _to_bytes(weights) for name, weights in taught.network.to_stored().items()},
        }
        for number, taught in enumerate(networks)
    }
    write_atomically(path, encode(networks_format=NETWORKS_FORMAT, kind="stacked", networks=stored))


def read_networks(path: Path, device: torch.device) -> list[TaughtNetwork]:
    """Read what `write_networks` wrote."""
    cure = "Give a file that scripts/teach_networks.py wrote."
    with stored_records(path, "networks", NETWORKS_FORMAT, ["stacked"], device, cure) as records:
        networks = []
        for stored in records.stored("networks").values():
            weights = {name: packed["steps"] * packed["step"] for name, packed in stored["weights"].items()}
            networks.append(TaughtNetwork(Network.from_stored(weights), frozenset(stored["teachers"])))
        return networks


def untaught_by(language: str, networks: Sequence[TaughtNetwork]) -> Network | None:
    """Return the first network that a language had no part in."""
    return next((taught.network for taught in networks if language not in taught.teachers), None)
