"""The command line itself: overrides, sweeps, and output that cannot be written."""

import os
import subprocess
import sys
from argparse import Namespace
from operator import attrgetter
from pathlib import Path

import pytest
import yaml

from bibletensor.cli.configuration import launch
from bibletensor.cli.main import undo_windows_quoting
from bibletensor.cli.options import write_output
from bibletensor.data.discovery import SAMPLE
from bibletensor.errors import UserError
from bibletensor.runtime.summaries import write_summary

FULL = Path("/dev/full")


def settings_of(*arguments, command="train"):
    """Return the settings of each job, and run none."""
    jobs = []
    launch(command, list(arguments), lambda settings: jobs.append(settings) or 1.0)
    return jobs


def test_hydras_own_argument_parser_is_not_used(monkeypatch):
    monkeypatch.delattr("hydra._internal.utils.argparse")
    assert [job.seed for job in settings_of("seed=2,3", "-m", "out=sweep")] == [2, 3]


def test_cfg_prints_the_settings_and_runs_nothing(capsys):
    assert settings_of("seed=7", "--cfg", "job", "books=NT") == []
    assert yaml.safe_load(capsys.readouterr().out).items() >= {"seed": 7, "books": "NT"}.items()


def test_an_experiment_sweeps_without_being_told_to():
    jobs = settings_of("experiment=lexicons", "lexicon=1", "threshold=1", "text=a", "out=sweep", command="bhmm")
    assert [Path(job.out).name for job in jobs] == ["0", "1"]


@pytest.mark.parametrize(
    "path", ["C:\\My Paratext 9 Projects\\new\\", "\\\\server\\share\\Ana's (é)", "D:\\${x}\\${y}", "C:/a=b"]
)
def test_windows_paths_arrive_unchanged(path):
    [job] = settings_of(f"data.bibles=[{path},{path}]", f"data.treebanks={path}", f"out={path}")
    assert job.data.bibles == [path, path]
    assert job.data.treebanks == job.out == path


def test_a_language_may_be_given_by_any_folders_name():
    [job] = settings_of("languages=[Ana's projét (2), nan]")
    assert job.languages == ["Ana's projét (2)", "nan"]


@pytest.mark.parametrize(
    ("override", "values"),
    [
        ("encoder=null,My Encoder", [None, "My Encoder"]),
        ("encoder=choice(a/b,null)", ["a/b", None]),
        ("++data.raw='a,b',NULL", ["a,b", None]),
        ("data.bibles=[a,b],[c]", [["a", "b"], ["c"]]),
        ("data.bibles=[Ana's [old], 'x],y'],d é,null", [["Ana's [old]", "x],y"], "d é", None]),
        ("languages=[nan,My Project],null,[no]", [["nan", "My Project"], None, ["no"]]),
    ],
)
def test_each_value_of_a_sweep_is_read_as_it_would_be_alone(override, values):
    key = override.partition("=")[0].lstrip("+")
    assert list(map(attrgetter(key), settings_of("-m", override, "out=sweep"))) == values


def test_without_a_sweep_a_comma_is_part_of_a_path_and_several_lists_are_refused():
    assert settings_of("data.raw=a,b")[0].data.raw == "a,b"
    with pytest.raises(UserError, match="multirun"):
        settings_of("data.bibles=[a,b],[c]")


def test_a_command_that_has_loaded_triton_ends_in_silence():
    pytest.importorskip("triton")
    program = "import triton; from bibletensor.cli.main import main; main()"
    assert subprocess.run([sys.executable, "-c", program, "--version"], capture_output=True).stderr == b""


def test_the_translation_table_keeps_words_as_text(cli):
    Path("bitext").write_text("=a ||| @b\n" * 9)
    cli("align", "bitext", "--table", "table.tsv")
    assert Path("table.tsv").read_text().splitlines()[1].startswith("'=a\t'@b\t")


@pytest.mark.parametrize(
    ("received", "meant"),
    [("'languages=[wol]'", "languages=[wol]"), ('out=.\\My Run"', "out=.\\My Run"), ('a="b"', 'a="b"')],
)
def test_quotes_that_windows_leaves_in_are_removed(received, meant):
    assert undo_windows_quoting(received) == meant


@pytest.mark.parametrize("arguments", [["data.bibles=nowhere"], ["-m", "data.bibles=nowhere"]])
def test_our_message_comes_without_a_dump_of_overrides(cli, arguments):
    error = cli("train", *arguments, "cache=cache", status=1).err
    [message] = [line for line in error.splitlines() if "[HYDRA]" not in line]
    assert message.startswith("bibletensor: data.bibles: nowhere")


@pytest.mark.parametrize(
    ("name", "sweep"),
    [
        ("multirun.yaml", []),
        ("optimization_results.yaml", ["search=optuna", "hydra.sweeper.n_trials=1", "seed=choice(1,2)"]),
    ],
)
def test_a_sweep_keeps_a_users_file(name, sweep):
    if "search=optuna" in sweep:
        pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    path = Path("sweep", name)
    path.parent.mkdir()
    path.write_text("mine")
    settings_of("-m", *sweep, "out=sweep")
    assert path.read_text() == "mine"
    assert yaml.safe_load(path.with_stem(f"{path.stem}-2").read_text())


def test_a_sweep_replaces_its_own_file_until_the_user_changes_it():
    def write(text):
        write_summary(Path("result.txt"), text)
        return {path.name: path.read_text() for path in Path().glob("*.txt")}

    write("first")
    assert write("second") == {"result.txt": "second"}
    Path("result.txt").write_text("edited")
    write("third")
    assert write("fourth") == {"result.txt": "edited", "result-2.txt": "fourth"}


def test_out_is_written_as_it_comes_and_replaces_nothing_until_it_is_whole():
    out = Path("out.txt")
    out.write_text("mine")
    piece = "é\n" * 100_000

    def pieces():
        yield piece
        [partial] = set(Path().iterdir()) - {out}
        assert partial.stat().st_size > len(piece)
        raise UserError("bad input")

    with pytest.raises(UserError, match="bad input"):
        write_output(Namespace(out=out, overwrite=True), pieces())
    assert list(Path().iterdir()) == [out]
    assert out.read_text() == "mine"

    write_output(Namespace(out=out, overwrite=True), [piece, piece])
    assert out.read_bytes() == 2 * piece.encode()


@pytest.mark.parametrize(("out", "message"), [(".", "is a folder"), ("file/out.txt", "where its folder should be")])
def test_an_out_that_cannot_be_written_is_explained(out, message):
    Path("file").touch()
    with pytest.raises(UserError, match=message):
        write_output(Namespace(out=Path(out), overwrite=True), ["text"])


def run_with_output(output):
    command = [sys.executable, "-m", "bibletensor", "verses", SAMPLE / "bibles/nld.txt"]
    return subprocess.run(command, stdout=output, stderr=subprocess.PIPE, text=True)


@pytest.mark.skipif(not FULL.exists(), reason="needs /dev/full")
@pytest.mark.parametrize("mode", ["w", "r"])
def test_a_full_or_read_only_standard_output_gives_one_message(mode):
    with FULL.open(mode) as output:
        process = run_with_output(output)
    [message] = process.stderr.splitlines()
    assert message.startswith("bibletensor: Cannot write the output")
    assert process.returncode == 1


def test_a_reader_that_has_left_is_no_error():
    reading, writing = os.pipe()
    os.close(reading)
    process = run_with_output(writing)
    os.close(writing)
    assert process.stderr == ""
    assert process.returncode == 0


@pytest.mark.parametrize(
    "command",
    [
        "tag model.safetensors mine.tsv --out",
        "tag mine.tsv story.txt --out",
        "verses mine.tsv --out",
        "evaluate model.safetensors mine.tsv --out",
        "evaluate model.safetensors mine.tsv --plot",
        "review run nld --text mine.tsv --out",
        "export mine.tsv lexicon --gloss eng.txt --out",
    ],
)
def test_no_tool_replaces_its_own_input(cli, command):
    Path("mine.tsv").write_text("MRK 1:1\tmine")
    assert "an input" in cli(*command.split(), Path("mine.tsv").absolute(), "--overwrite", status=1).err
    assert Path("mine.tsv").read_text() == "MRK 1:1\tmine"


@pytest.mark.parametrize("export", ["lexicon", "bible"])
def test_a_model_of_another_language_is_noted(cli, sample_run, export):
    command = ["export", sample_run, export, "nld", "--model"]
    assert "a tagger for eng" in cli(*command, sample_run / "models/eng.safetensors").err
    assert "a tagger for" not in cli(*command, sample_run / "models/nld.safetensors").err
