"""The API reference is true of the product."""

import json
import re
from pathlib import Path

import pytest

import bibletensor

REFERENCE = (Path(__file__).parents[1] / "docs" / "api.md").read_text()


def test_the_reference_has_every_public_name():
    assert [name for name in bibletensor.__all__ if not re.search(rf"`{name}[`(]", REFERENCE)] == []


def test_the_reference_has_every_key_of_the_metrics(sample_run):
    metrics = json.loads((sample_run / "metrics.json").read_text())
    keys = [*metrics, *metrics["data"]["nld"], *metrics["rounds"]["k-SRC"]["languages"]["nld"]]
    assert [key for key in keys if f"`{key}`" not in REFERENCE] == []


def test_the_example_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", REFERENCE, re.DOTALL)[1], {})
    assert "zee NOUN 11 14" in capsys.readouterr().out


def test_the_report_is_a_function(sample_run):
    assert bibletensor.report(str(sample_run), "page.html") == Path("page.html")
    assert "language-nld" in Path("page.html").read_text()
    with pytest.raises(bibletensor.UserError, match="cannot be written as"):
        bibletensor.report(sample_run, "page.pdf")
