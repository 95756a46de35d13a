"""What a run writes for TensorBoard, and when."""

from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_train import metrics, models

import bibletensor
from bibletensor import TrainSettings
from bibletensor.alignment import store
from bibletensor.pipeline import fitting
from bibletensor.reporting.monitor import LiveMonitor
from bibletensor.runtime.devices import torch_threads


def curves(out):
    events = EventAccumulator(f"{out}/tensorboard").Reload()
    return {name: [event.value for event in events.Scalars(name)] for name in events.Tags()["scalars"]}


def test_curves_are_on_disk_while_their_stage_is_still_running(monkeypatch):
    seen = {}

    def look_before(module, name):
        original = getattr(module, name)

        def looking(*arguments, **keywords):
            seen.setdefault(name, []).append(curves("run"))
            return original(*arguments, **keywords)

        monkeypatch.setattr(module, name, looking)

    look_before(store, "align_bibles")
    look_before(fitting, "project")
    with torch_threads(1):
        bibletensor.train(TrainSettings.paper(rounds=1, out="run", device="cpu"), quiet=True)
    assert len(seen["align_bibles"][-1]["alignment_by_pair/log_likelihood/pass_1"]) == len(seen["align_bibles"]) - 1
    assert [sum(name.startswith("accuracy/") for name in found) for found in seen["project"]] == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("tagger", ["stacked", "perceptron", "garrette", "hmm"])
def test_what_learns_by_gradient_is_scored_on_the_dev_file_as_it_learns_and_is_not_changed_by_that(
    cli, data, monkeypatch, tagger
):
    points = []
    monkeypatch.setattr(LiveMonitor, "scalar", lambda _, *point: points.append(point))
    settings = [*data, f"tagger={tagger}", "languages=[nld]", "sources=[eng]"]
    if tagger == "stacked":
        settings.append("data.raw=bibles/nld.txt")
    cli("train", *settings, "out=run")
    held_out = [value for name, value, _ in points if name.endswith("held_out_accuracy/nld")]
    assert len(held_out) >= 3
    assert held_out[-1] == metrics("run")["mean_accuracy"]
    Path("treebanks/nld-dev.conllu").unlink()
    cli("train", *settings, "out=unscored")
    assert models("unscored") == models("run")


def test_a_constant_curve_is_never_written_and_any_other_is_written_whole():
    with LiveMonitor(quiet=True) as monitor:
        monitor.open(Path("run"))
        for step, value in enumerate([1, 1, 2, 2]):
            monitor.scalar("flat", 5, step)
            monitor.scalar("rising", value, step)
        monitor.score("result", 7, 1)
    assert curves("run") == {"rising": [1, 1, 2, 2], "result": [7]}
