from pathlib import Path

import nbclient
import nbformat
import pytest


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("notebooks/*.ipynb")), ids=lambda path: path.stem
)
def test_a_notebook_runs_and_draws(path):
    notebook = nbclient.execute(nbformat.read(path, 4), timeout=300)
    assert any("image/png" in output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", []))
