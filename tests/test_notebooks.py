import re
from pathlib import Path

import nbclient
import nbformat
import pytest

import bibletensor


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_runs_and_draws(path):
    notebook = nbclient.execute(nbformat.read(path, 4), timeout=300)
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))


def test_the_notebook_on_extending_uses_only_public_names():
    notebook = nbformat.read(Path(__file__).parents[1] / "notebooks/own_learner_and_labels.ipynb", 4)
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    assert {"register", "project"} <= set(re.findall(r"bibletensor\.(\w+)", code)) <= set(bibletensor.__all__)
