"""Hydra's side of the settings: from overrides to the typed settings of each job, with plain errors."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hydra import compose, initialize_config_dir
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException, OverrideParseException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from bibletensor.alignment.settings import ALIGNERS
from bibletensor.cli.arguments import build_experiment_parser
from bibletensor.cli.overrides import quote_override
from bibletensor.cli.sweeps import Job, sweep
from bibletensor.commands.bhmm import BhmmSettings
from bibletensor.commands.reproduce import ReproduceSettings
from bibletensor.errors import UserError
from bibletensor.pipeline.settings import CONF, TrainSettings
from bibletensor.taggers.registry import SETTINGS, learners


class PrimaryConfig(NamedTuple):
    """Where a command's configuration starts, under conf/."""

    folder: str
    name: str


CONFIGS = {
    "train": PrimaryConfig("train", "config"),
    "bhmm": PrimaryConfig("bhmm", "config"),
    "reproduce": PrimaryConfig("train", "reproduce"),
}

# A sweep's jobs go in numbered folders beside Hydra's own, and it writes nothing in them. It logs to standard error.
LAUNCHING = {
    "output_subdir": None,
    "sweep": {"dir": "${sweep_folder:${out},runs/${now:%Y-%m-%d_%H-%M-%S}}", "subdir": "../${hydra.job.num}"},
    "hydra_logging": {
        "handlers": {"console": {"stream": "ext://sys.stderr"}},
        "root": {"level": "WARNING"},
        "loggers": {"hydra": {"level": "INFO"}},
    },
}

# Lines of Hydra's messages that start like this are meant for programmers.
_NOISE = ("To append", "See https", "Config search path", "provider=", "full_key", "reference_type", "object_type")


def launch(command: str, arguments: list[str], job: Job) -> None:
    """Call `job` with the typed settings of each job that the arguments describe."""
    options = build_experiment_parser(command).parse_intermixed_args(arguments)
    overrides = [quote_override(override, options.multirun) for override in options.overrides]
    config = CONFIGS[command]
    register_schemas()
    with (
        _plain_errors(command),
        initialize_config_dir(str(CONF.absolute() / config.folder), job_name=command, version_base="1.3"),
    ):
        _dispatch(options, config.name, overrides, job)


def _dispatch(options: Namespace, config_name: str, overrides: list[str], job: Job) -> None:
    hydra = GlobalHydra.instance().hydra
    assert hydra is not None
    if options.cfg:
        hydra.show_cfg(config_name, overrides, options.cfg, options.package, options.resolve)
    elif options.info:
        hydra.show_info(options.info, config_name, overrides)
    elif options.multirun or hydra.get_mode(config_name, overrides) == RunMode.MULTIRUN:
        sweep(config_name, overrides, job)
    else:
        job(OmegaConf.to_object(compose(config_name, overrides)))


def register_schemas() -> None:
    """Tell Hydra the settings' dataclasses, under the names that the files in conf/ use."""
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
    for name, learner in learners().items():
        if name not in SETTINGS:  # Another package's learner has no file in conf/.
            store.store(name, _schema(learner), group="tagger")


def _schema(kind: type, **changes: Any) -> DictConfig:
    schema = OmegaConf.structured(kind)
    _thaw(schema)
    schema.update(changes)
    return schema


def _thaw(node: DictConfig) -> None:
    """OmegaConf makes a frozen dataclass read-only, which would refuse every override."""
    OmegaConf.set_readonly(node, None)
    for _, child in node.items_ex(resolve=False):
        if isinstance(child, DictConfig):
            _thaw(child)


@contextmanager
def _plain_errors(command: str) -> Iterator[None]:
    """Turn the errors of Hydra and its launchers into messages for the user."""
    try:
        yield
    except OverrideParseException as error:
        raise UserError(f"'{error.override}' cannot be read. Write KEY=VALUE, and a list as KEY=[a,b].") from None
    except (HydraException, OmegaConfBaseException) as error:
        if "Could not find 'hydra/" in str(error):
            raise UserError(f'{_explain(error)}. Install the launchers and Optuna: pip install ".[sweeps]"') from None
        raise UserError(f"{_explain(error)}. See the settings with: bibletensor {command} --help") from None
    except RuntimeError as error:
        if "srun" not in str(error):
            raise
        raise UserError(
            "launcher=slurm: this machine has no srun. Use a Slurm login node, or launcher=joblib."
        ) from None


def _explain(error: Exception) -> str:
    """Return Hydra's message and its cause on one line, without the advice and type names for programmers."""
    lines = str(error).splitlines()
    if isinstance(error.__cause__, OmegaConfBaseException):
        lines += str(error.__cause__).splitlines()
    kept = dict.fromkeys(line.strip() for line in lines if line.strip() and not line.strip().startswith(_NOISE))
    return " ".join(kept).rstrip(".")
