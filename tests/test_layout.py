"""The package's layout, which .importlinter states, and its public names."""

from pathlib import Path

from importlinter.cli import lint_imports

import bibletensor
from bibletensor import api


def test_the_imports_keep_every_contract_of_the_layout(capsys):
    contracts = Path(__file__).parents[1] / ".importlinter"
    assert lint_imports(config_filename=str(contracts), no_cache=True) == 0, capsys.readouterr().out


def test_dir_lists_the_api_and_nothing_else():
    public = [name for name in dir(bibletensor) if not name.startswith("_")]
    assert public == sorted(api.__all__) == sorted(bibletensor.__all__)
    assert {"train", "load", "TrainSettings", "UserError"} <= set(public)
