"""Finding and opening a pretrained encoder. Nothing in its folder is ever run or unpickled.

A model file names its encoder, so whoever made the model chooses the files that are opened here. The weights are
therefore read as safetensors and handed to transformers, which opens only the settings and the tokeniser's vocabulary.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import safetensors
import safetensors.torch
import torch

from bibletensor.errors import UserError
from bibletensor.runtime.devices import is_out_of_memory
from bibletensor.runtime.digests import digest_of, file_digest

WEIGHT_FILES = "model*.safetensors"
USED_FILES = [WEIGHT_FILES, "config.json", "*token*.json", "vocab.*", "merges.txt", "*.model"]
UNUSED_WEIGHTS = "pooler."  # Many encoders are published without this layer, which no word's features pass through.
INSTALL = 'Install it in a clone with: pip install ".[encoder]"'


class EncoderName(NamedTuple):
    """What tells an encoder from every other."""

    name: str  # This is its name on the Hugging Face hub, or the absolute path of its folder.
    revision: str  # This is its commit on the hub, or a digest of the folder's files.


class Pretrained(NamedTuple):
    """An encoder as transformers gives it."""

    tokeniser: Any
    network: torch.nn.Module
    config: Any


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _require_extra() -> None:
    if find_spec("transformers") is None:
        raise UserError(f"An encoder needs the package transformers. {INSTALL}")


def _folder_revision(folder: Path) -> str:
    paths = sorted({path for pattern in USED_FILES for path in folder.glob(pattern)})
    return digest_of({path.name: file_digest(path) for path in paths})


def _download(name: str, revision: str | None) -> Path:
    """Return the folder of a hub model. A revision that was downloaded before needs no network."""
    from huggingface_hub import snapshot_download

    if revision is not None:
        with suppress(OSError, ValueError):
            return Path(snapshot_download(name, revision=revision, allow_patterns=USED_FILES, local_files_only=True))
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=USED_FILES))
    except Exception as error:  # The hub's client raises the errors of whichever HTTP library it is built on.
        raise UserError(
            f"The encoder {name} is no folder, and cannot be had from Hugging Face ({_first_line(error)}). "
            "Check its name, and the network."
        ) from None


def identify(name: str) -> EncoderName:
    """Find the encoder that a user named, and download it if need be."""
    _require_extra()
    folder = Path(name).expanduser()
    if folder.is_dir():
        return EncoderName(str(folder.resolve()), _folder_revision(folder))
    return EncoderName(name, _download(name, None).name)


def _folder_of(encoder: EncoderName) -> Path:
    folder = Path(encoder.name)
    if not folder.root:
        return _download(encoder.name, encoder.revision)
    if not folder.is_dir():
        raise UserError(f"The encoder's folder {folder} is missing. Put it back, or train again.")
    if _folder_revision(folder) != encoder.revision:
        raise UserError(f"The encoder in {folder} has changed since training. Put it back, or train again.")
    return folder


@contextmanager
def _opening(encoder: EncoderName) -> Iterator[None]:
    """Keep transformers from listing the layers that are left out on purpose, and put its errors in a user's terms."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    shows_progress = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # Each architecture and each tokeniser has errors of its own for bad files.
        if is_out_of_memory(error):
            raise
        raise UserError(
            f"The encoder {encoder.name} cannot be opened ({_first_line(error)}). "
            "Give one that transformers loads with no code of its own."
        ) from None
    finally:
        logging.set_verbosity(verbosity)
        if shows_progress:
            logging.enable_progress_bar()


def open_encoder(encoder: EncoderName, depth: float, dtype: torch.dtype) -> Pretrained:
    """Open an encoder, with only the share `depth` of its layers."""
    _require_extra()
    folder = _folder_of(encoder)
    weight_files = sorted(folder.glob(WEIGHT_FILES))
    if not weight_files:
        raise UserError(
            f"The encoder {encoder.name} has no model.safetensors, and other files of weights can run code. "
            "If you trust it, load it with transformers, call save_pretrained(FOLDER), and give that folder."
        )
    from transformers import MODEL_MAPPING, AutoConfig, AutoTokenizer

    with _opening(encoder):
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        if getattr(config, "quantization_config", None):  # Quantisers fetch kernels of their own.
            raise UserError(f"The encoder {encoder.name} is quantised. Give one with plain weights.")
        config.num_hidden_layers = max(1, round(depth * config.num_hidden_layers))
        config._attn_implementation = None  # The settings could otherwise name a kernel on the hub.
        config._experts_implementation = None
        weights = {name: values for path in weight_files for name, values in safetensors.torch.load_file(path).items()}
        architecture: Any = MODEL_MAPPING[type(config)]
        network, report = architecture.from_pretrained(
            None, config=config, state_dict=weights, dtype=dtype, output_loading_info=True
        )
        tokeniser = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, add_prefix_space=True)
    # With no vocabulary, transformers makes a tokeniser to which every word is unknown. One of bytes names no file.
    vocabularies = tokeniser.vocab_files_names.values()
    if vocabularies and not any((folder / name).is_file() for name in ("tokenizer.json", *vocabularies)):
        raise UserError(
            f"The encoder {encoder.name} lacks its tokeniser's files, such as tokenizer.json. "
            "Copy them into its folder, or call the tokeniser's save_pretrained(FOLDER)."
        )
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith(UNUSED_WEIGHTS)):
        raise UserError(f"The encoder {encoder.name} lacks some weights, such as {missing[0]}. Download it again.")
    if config.is_encoder_decoder:
        network = network.get_encoder()
    return Pretrained(tokeniser, network.eval().requires_grad_(False), config)
