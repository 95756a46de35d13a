"""Hydra's side of the settings: the schema, the override grammar and its errors."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bibletensor.alignment.settings import ALIGNERS
from bibletensor.commands.bhmm import BhmmSettings
from bibletensor.commands.reproduce import ReproduceSettings
from bibletensor.errors import UserError
from bibletensor.pipeline.settings import RunSettings, TrainSettings
from bibletensor.runtime.devices import resolve_device
from bibletensor.runtime.memory import default_budget
from bibletensor.taggers.registry import SETTINGS

PACKAGE = Path(__file__).parent.parent
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"  # in a wheel, or a checkout
CONFIGS = {"train": ("train", "config"), "bhmm": ("bhmm", "config"), "reproduce": ("train", "reproduce")}
PATH_KEYS = {
    "data.raw",
    "data.labelled",
    "dictionaries",
    "out",
    "cache",
    "data.bibles",
    "data.treebanks",
    "text",
    "labelled",
    "unlabelled",
    "lexicon",
}

_LIST_ITEM = re.compile(r"""\s*'[^']*'(?=\s*(?:,|$))|\s*"[^"]*"|[^,]+""")

# Hydra writes nothing for a single run and logs to standard error. A sweep's jobs go in numbered folders.
LAUNCHING = {
    "output_subdir": None,
    "run": {"dir": "."},
    "sweep": {"dir": "${sweep_folder:${out},runs/${now:%Y-%m-%d_%H-%M-%S}}", "subdir": "${hydra.job.num}"},
    "hydra_logging": {
        "handlers": {"console": {"stream": "ext://sys.stderr"}},
        "root": {"level": "WARNING"},
        "loggers": {"hydra": {"level": "INFO"}},
    },
}


def _schema(kind: type, **changes: Any) -> DictConfig:
    """OmegaConf makes a frozen dataclass read-only, which would refuse every override."""

    def thaw(node: DictConfig) -> DictConfig:
        OmegaConf.set_readonly(node, None)
        for _, child in node.items_ex(resolve=False):
            if isinstance(child, DictConfig):
                thaw(child)
        return node

    schema = thaw(OmegaConf.structured(kind))
    schema.update(changes)
    return schema


def register_schemas() -> None:
    OmegaConf.register_new_resolver(
        "sweep_folder", lambda out, dated: str(Path(out or dated).expanduser()), replace=True
    )
    store = ConfigStore.instance()
    store.store("train_schema", _schema(TrainSettings, tagger="???", aligner="???"))
    store.store("reproduce_schema", _schema(ReproduceSettings, tagger="???", aligner="???"))
    store.store("bhmm_schema", _schema(BhmmSettings))
    store.store("launching", {"hydra": LAUNCHING})
    for group, kinds in (("tagger", SETTINGS), ("aligner", ALIGNERS)):
        for name, kind in kinds.items():
            store.store(f"{name}_schema", _schema(kind), group=group)


def _quoted(path: str) -> str:
    is_quoted = len(path) > 1 and path[0] == path[-1] in "'\""
    return path if is_quoted else QuotedString(path.replace("${", r"\${"), Quote.single).with_quotes()


def quote_path(argument: str, sweeping: bool) -> str:
    """Paths hold spaces, brackets and letters that Hydra's grammar rejects unless quoted."""
    key, equals, value = argument.partition("=")
    if not equals or key not in PATH_KEYS or value == "null" or (len(value) > 1 and value[0] == value[-1] in "'\""):
        return argument
    if key == "lexicon" and set(value.split(",")) <= set("123"):
        return argument
    if not value:
        raise UserError(f"{key} is empty. Give a path, or leave {key} out.")
    if os.path.exists(value) or key == "out":  # noqa: PTH110 - Path.exists raises for a long list
        return f"{key}={_quoted(value)}"
    if key == "data.bibles" and value[0] + value[-1] == "[]":
        return f"{key}=[{','.join(_quoted(item.strip()) for item in _LIST_ITEM.findall(value[1:-1]))}]"
    return f"{key}={','.join(map(_quoted, value.split(',') if sweeping else [value]))}"


def _explain(error: Exception) -> str:
    """Hydra's message, less the advice and type names that are meant for programmers."""
    noise = ("To append", "See https", "Config search path", "provider=", "full_key", "reference_type", "object_type")
    lines = f"{error}\n{error.__cause__ if isinstance(error.__cause__, OmegaConfBaseException) else ''}".splitlines()
    kept = dict.fromkeys(line.strip() for line in lines if line.strip() and not line.strip().startswith(noise))
    return " ".join(kept).rstrip(".")


@contextmanager
def _hydra_arguments(arguments: list[str]) -> Iterator[None]:
    """Hydra reads `sys.argv`, and prints a traceback unless told to raise."""
    earlier, sys.argv = sys.argv, ["bibletensor", *arguments]
    os.environ["HYDRA_FULL_ERROR"] = "1"
    try:
        yield
    finally:
        sys.argv = earlier


def _with_share_of_memory(settings: RunSettings, jobs: int) -> RunSettings:
    """`jobs` is joblib's: how many run at once, or if negative about one for each core."""
    if not isinstance(settings, TrainSettings) or settings.memory is not None or jobs == 1:
        return settings
    sharers = jobs if jobs > 0 else os.cpu_count() or 1
    return replace(settings, memory=max(0.001, default_budget(resolve_device(settings.device)) / sharers))


def launch(command: str, arguments: list[str], job: Callable[[Any], float]) -> None:
    """Call `job` with the typed settings of each job that the arguments describe."""
    register_schemas()
    sweeping = bool({"-m", "--multirun"} & set(arguments))
    flags = [argument for argument in arguments if "=" not in argument or argument.startswith("-")]
    overrides = [quote_path(argument, sweeping) for argument in arguments if argument not in flags]

    @hydra.main(config_path=str(CONF / CONFIGS[command][0]), config_name=CONFIGS[command][1], version_base="1.3")
    def task(config: DictConfig) -> float:
        settings, launched = OmegaConf.to_object(config), HydraConfig.get()
        assert isinstance(settings, RunSettings)
        if launched.mode == RunMode.MULTIRUN:
            settings = replace(settings, out=launched.runtime.output_dir)
            settings = _with_share_of_memory(settings, launched.launcher.get("n_jobs", 1))
        return job(settings)

    try:
        with _hydra_arguments([*flags, *overrides]):
            task()
    except OverrideParseException as error:
        raise UserError(f"'{error.override}' cannot be read. Write KEY=VALUE, and a list as KEY=[a,b].") from None
    except (HydraException, OmegaConfBaseException) as error:
        if "Could not find 'hydra/" in str(error):
            raise UserError(f"{_explain(error)}. Install the launchers and Optuna: pip install '.[sweeps]'") from None
        raise UserError(f"{_explain(error)}. See the settings with: bibletensor {command} --help") from None
    except RuntimeError as error:
        if "srun" not in str(error):
            raise
        raise UserError(
            "launcher=slurm: this machine has no srun. Use a Slurm login node, or launcher=joblib."
        ) from None
    except (NotADirectoryError, FileExistsError, PermissionError) as error:
        raise UserError(f"Cannot use {error.filename}: {error.strerror}. Choose another place.") from None
