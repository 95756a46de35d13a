"""A run removes or replaces only what a run wrote and the user has not changed."""

import errno
import json
import shutil
from pathlib import Path

import pytest

from bibletensor import UserError
from bibletensor.pipeline.run_folder import RunFolder, model_path, read_metrics, samples_path
from bibletensor.pipeline.settings import RunSettings, plain_settings
from bibletensor.reporting.monitor import LiveMonitor
from bibletensor.runtime.names import portable_name
from bibletensor.runtime.summaries import write_summary

STORED_RUN = Path(__file__).parent / "stored" / "run-1"
OUTPUTS = ["tagged.conllu", "samples/a.json"]


def run(outputs=OUTPUTS, input_files=(), finish=True, **settings):
    """Do what a command does, with outputs that hold the seed."""
    settings = RunSettings(**{"out": "run"} | settings)
    folder = RunFolder(settings, plain_settings(settings), {}, outputs, input_files)
    with LiveMonitor(quiet=True) as monitor, folder.started(monitor):
        for name in outputs:
            folder.write(folder.path / name, f"seed {settings.seed}")
        if finish:
            folder.save(models=[], finished=True)
    return folder


def contents(folder="run"):
    paths = [path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock"]
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_a_dated_folder_that_a_kill_left_blank_is_used_again():
    blank = Path("runs/2020-01-01_00-00-00")
    (blank / ".manifest").mkdir(parents=True)
    Path("runs/2020-01-02_00-00-00").mkdir()  # Another run has just made this one.
    assert run(out=None).path == blank
    assert run(out=None, seed=2).path.name > "2020-01-03"


def test_overwriting_removes_the_earlier_runs_files_and_keeps_the_users():
    run([*OUTPUTS, "models/b.safetensors", "models/edited.safetensors"])
    (curves,) = Path("run/tensorboard").iterdir()
    curves.write_text("The earlier run's curves")
    mine = ["notes.txt", "models/mine.safetensors", "models/edited.safetensors", "tensorboard/events.out.tfevents.mine"]
    for name in mine:
        Path("run", name).write_text("mine")

    run(seed=2, overwrite=True)

    after = contents()
    assert [after[name] for name in mine] == [b"mine"] * 4
    assert [after[name] for name in OUTPUTS] == [b"seed 2"] * 2
    assert "models/b.safetensors" not in after
    assert b"The earlier run's curves" not in after.values()


@pytest.mark.parametrize("edited", [*OUTPUTS, "config.yaml"])
@pytest.mark.parametrize("again", [{}, {"overwrite": True}, {"overwrite": True, "seed": 2}])
def test_an_edited_file_is_never_replaced_and_nothing_else_is_lost(edited, again):
    run(finish=False)
    Path("run", edited).write_text("corrected")
    before = contents()
    with pytest.raises(UserError, match=f"{Path(edited).name} would be replaced"):
        run(**again)
    assert contents() == before


def test_a_users_file_where_a_new_output_would_go_is_kept():
    run()
    Path("run/models").mkdir()
    Path("run/models/b.safetensors").write_text("mine")
    with pytest.raises(UserError, match="safetensors would be replaced"):
        run(["models/b.safetensors"], seed=2, overwrite=True)
    assert Path("run/samples/a.json").exists()


def test_without_overwrite_nothing_is_removed_from_a_folder_that_holds_only_a_sweeps_summary():
    write_summary(Path("run/multirun.yaml"), "a sweep")
    run()
    assert Path("run/multirun.yaml").exists()


def test_a_file_that_is_edited_while_the_run_goes_on_is_kept():
    folder = run(finish=False)
    Path("run/tagged.conllu").write_text("corrected")
    with pytest.raises(UserError, match="would be replaced"):
        folder.write(folder.path / "tagged.conllu", "newer")
    folder.remove(folder.path / "tagged.conllu")
    assert Path("run/tagged.conllu").read_text() == "corrected"


def test_a_runs_own_input_is_neither_replaced_nor_removed_even_if_it_is_unchanged():
    run()
    reads = [Path("run/samples/../tagged.conllu").absolute()]
    with pytest.raises(UserError, match="is an input of this run"):
        run(input_files=reads, seed=2, overwrite=True)
    run(["other.txt"], input_files=reads, seed=2, overwrite=True)
    assert Path("run/tagged.conllu").read_text() == "seed 1"


def test_a_kill_between_the_manifest_and_the_file_leaves_the_file_the_runs_own(monkeypatch):
    folder = run(finish=False)
    replace = Path.replace

    def dying(partial, path):
        if path.name == "tagged.conllu":
            raise KeyboardInterrupt
        return replace(partial, path)

    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        patches.setattr(Path, "replace", dying)
        folder.write(folder.path / "tagged.conllu", "newer")
    assert run().metrics["finished"]


@pytest.mark.parametrize("code", [errno.EROFS, errno.EACCES, errno.ENOSPC])
@pytest.mark.parametrize("operation", ["mkdir", "replace", "unlink"])
def test_a_read_only_or_full_folder_gives_a_message(monkeypatch, code, operation):
    def refuse(*_, **__):
        raise OSError(code, "The disk refuses")

    run()
    monkeypatch.setattr(Path, operation, refuse)
    with pytest.raises(UserError, match=r"Cannot write run.*The disk refuses"):
        run(seed=2, overwrite=True)


def test_overwriting_a_folder_without_a_manifest_removes_only_what_that_run_is_known_to_have_written():
    shutil.copytree(STORED_RUN, "run")
    shutil.copy("run/models/nld.safetensors", "run/models/nld-best.safetensors")
    shutil.copy(
        "run/models/nld.safetensors", "run/models/eng.safetensors"
    )  # The run's own would be a model of English.
    Path("run/report.html").write_text("It may have been edited.")
    run(overwrite=True)
    after = contents()
    assert {"models/nld-best.safetensors", "models/eng.safetensors", "report.html"} <= after.keys()
    assert not {"models/nld.safetensors", "samples/nld.json"} & after.keys()
    assert len(list(Path("run/tensorboard").iterdir())) == 1


def test_a_text_in_a_folder_without_a_manifest_counts_as_the_users():
    shutil.copytree(STORED_RUN, "run")
    Path("run/tagged.conllu").write_text("It may have been corrected.")
    before = contents()
    with pytest.raises(UserError, match="conllu would be replaced"):
        run(overwrite=True)
    assert contents() == before


@pytest.mark.parametrize("finished", [True, False])
def test_a_folder_of_format_1_is_not_resumed_and_is_left_as_it_is(finished):
    shutil.copytree(STORED_RUN, "run")
    Path("run/metrics.json").write_text(json.dumps(read_metrics(STORED_RUN) | {"finished": finished}))
    before = contents()
    with pytest.raises(UserError, match=r"version 0\.2\.0, which is not resumed"):
        run()
    assert contents() == before


def test_a_folder_of_format_2_is_resumed_and_still_says_which_version_began_it():
    folder = run(finish=False)
    assert folder.metrics["format"] == 3
    folder.save(format=2, kept="this")
    assert run().metrics.items() >= {"format": 2, "kept": "this", "finished": True}.items()


@pytest.mark.parametrize("name", ["nld", "round1/nld", "eng.supervised"])
def test_a_damaged_model_is_named_and_is_trained_again_once_it_is_removed(cli, name):
    command = ["train", "recipe=paper", "languages=[nld]", "sources=[eng]", "out=run"]
    cli(*command)
    path = model_path(Path("run"), name)
    intact = path.read_bytes()
    for damaged in (b"", intact[:-9], intact[:-1] + bytes([intact[-1] ^ 1])):
        path.write_bytes(damaged)
        assert f"{path} is damaged" in cli(*command, status=1).err
    path.write_bytes((STORED_RUN / "models/nld.safetensors").read_bytes())
    assert "finished" in cli(*command).err
    path.unlink()
    cli(*command)
    assert path.read_bytes() == intact


def test_the_metrics_of_format_1_gain_todays_keys_and_a_later_format_is_refused():
    metrics = read_metrics(STORED_RUN)
    assert metrics["passed_over"] == metrics["data"]["nld"]["problems"] == []
    Path("metrics.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(UserError, match="a later bibletensor"):
        read_metrics(Path())


@pytest.mark.parametrize(
    ("name", "portable"),
    [
        ("con.json", "con_.json"),
        ("AUX.supervised.safetensors", "AUX_.supervised.safetensors"),
        ("nul", "nul_"),
        ("prn.txt", "prn_.txt"),
        ("com1.txt", "com1_.txt"),
        ("com.txt", "com.txt"),
        ("con-Cofan.txt", "con-Cofan.txt"),
    ],
)
def test_the_names_of_windows_devices_get_an_underscore(name, portable):
    assert portable_name(name) == portable


def test_a_language_named_like_a_device_has_usable_files_and_its_earlier_ones_are_found():
    assert model_path(Path("run"), "round1/con") == Path("run/models/round1/con_.safetensors")
    assert samples_path(Path("run"), "nul") == Path("run/samples/nul_.json")
    Path("run/models").mkdir(parents=True)
    Path("run/models/con.safetensors").touch()
    assert model_path(Path("run"), "con") == Path("run/models/con.safetensors")
