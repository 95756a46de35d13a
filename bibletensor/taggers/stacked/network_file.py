"""A file of pretrained networks, such as the one in the package. It has a network without each training language."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from bibletensor.errors import UserError
from bibletensor.runtime.files import write_atomically
from bibletensor.runtime.records import Stored, encode, stored_records
from bibletensor.taggers.stacked.network import Network

SHIPPED_NETWORKS = Path(__file__).parent / "weights" / "networks.safetensors"
NETWORKS_FORMAT = 2  # Format 1 did not name its features.
LARGEST_STEP = 127  # A weight is stored in one byte, as a number of steps of a size that its row shares.


class PretrainedNetwork(NamedTuple):
    """A network, and every language whose tags reached it, as training data or as votes."""

    network: Network
    languages: frozenset[str]  # These are matching keys, as in `TargetData.language`.


def _quantise(weights: Tensor) -> Stored:
    step = (weights.abs().amax(-1, keepdim=True) / LARGEST_STEP).clamp(min=torch.finfo(weights.dtype).tiny)
    return {"steps": (weights / step).round().char(), "step": step}


def write_networks(path: Path, networks: Sequence[PretrainedNetwork]) -> None:
    """Write networks for UD's tags, in the order in which they are to be preferred."""
    by_number = {}
    for number, pretrained in enumerate(networks):
        stored = pretrained.network.to_stored()
        weights = {name: _quantise(values) for name, values in stored["weights"].items()}
        by_number[str(number)] = stored | {"weights": weights, "languages": sorted(pretrained.languages)}
    write_atomically(path, encode(networks_format=NETWORKS_FORMAT, kind="stacked", networks=by_number))


def read_networks(path: Path, device: torch.device) -> list[PretrainedNetwork]:
    """Read what `write_networks` wrote."""
    cure = "Give a file that scripts/teach_networks.py wrote."
    with stored_records(path, "networks", NETWORKS_FORMAT, ["stacked"], device, cure) as records:
        if records.get("networks_format", int) < NETWORKS_FORMAT:
            raise UserError(f"{path} has networks for the features of 0.3.0. Run scripts/teach_networks.py again.")
        networks = []
        for stored in records.stored("networks").values():
            weights = {name: packed["steps"] * packed["step"] for name, packed in stored["weights"].items()}
            network = Network.from_stored(stored | {"weights": weights})
            networks.append(PretrainedNetwork(network, frozenset(stored["languages"])))
        return networks


def network_without(language: str, networks: Sequence[PretrainedNetwork]) -> Network | None:
    """Return the first network that a language had no part in."""
    return next((pretrained.network for pretrained in networks if language not in pretrained.languages), None)
