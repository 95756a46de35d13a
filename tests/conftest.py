import shutil
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
import torch
from hypothesis import HealthCheck, settings

import bibletensor
from bibletensor.cli.main import main
from bibletensor.data.discovery import SAMPLE

SHARED = Path(__file__).parents[2] / "shared" / "data"
settings.register_profile(
    "seeded", derandomize=True, max_examples=30, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / "user-cache")
    monkeypatch.setattr("platformdirs.user_data_path", lambda name, **_: tmp_path / "user-data")
    torch.manual_seed(0)


@pytest.fixture(params=["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"])
def device(request):
    return torch.device(request.param)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs real data in ../shared/data")
    return SHARED


@pytest.fixture
def data(tmp_path):
    """A copy of the sample that a test may change, as command-line settings."""
    shutil.copytree(SAMPLE, tmp_path, dirs_exist_ok=True)
    return ["data.bibles=bibles", "data.treebanks=treebanks"]


@pytest.fixture(scope="session")
def sample_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    bibletensor.train(bibletensor.TrainSettings(out=str(folder / "run"), cache=str(folder / "cache")), quiet=True)
    return folder / "run"


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs a command in this process. Any exception but an exit fails the test, as a traceback would."""

    def run(*arguments, status=0):
        try:
            main(list(map(str, arguments)))
            code = 0
        except SystemExit as exit_:
            code = exit_.code
        outcome = Outcome(code, *capsys.readouterr())
        assert outcome.status == status, outcome.err
        return outcome

    return run


@pytest.fixture
def as_gpu(monkeypatch):
    """A context in which the CPU gets a GPU's batches."""

    @contextmanager
    def context():
        with monkeypatch.context() as patches:
            patches.setattr("bibletensor.runtime.devices.WIDE_TYPES", {"cpu", "cuda"})
            # On the CPU alone, exp2 rounds a vector's last few elements differently from the rest.
            patches.setattr(torch.Tensor, "exp2_", lambda values: values.copy_(values.double().exp2()))
            yield

    return context
