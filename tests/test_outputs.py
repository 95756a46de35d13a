"""A file that is asked for holds what its ending says."""

import gzip
import json
from pathlib import Path

import pytest
from bible_files import write, write_project


@pytest.fixture
def commands(sample_run):
    model = sample_run / "models/nld.safetensors"
    write("words.tsv", "zee\tNOUN\n")
    write("bible.tsv", "MRK 1:1\tDe zee.\n")
    return {"tag": [model, "words.tsv"], "evaluate": [model, "words.tsv"], "verses": ["bible.tsv"]}


@pytest.mark.parametrize("command", ["tag", "evaluate", "verses"])
def test_a_file_is_gzipped_if_its_name_says_so_and_another_formats_name_is_refused(cli, commands, command):
    cli(command, *commands[command], "--out", "plain.out")
    cli(command, *commands[command], "--out", "packed.txt.GZ")
    assert gzip.decompress(Path("packed.txt.GZ").read_bytes()) == Path("plain.out").read_bytes()
    for name in ("a.docx", "a.html.gz", "a.txt.xz", "a.ZIP"):
        assert "End the name in" in cli(command, *commands[command], "--out", name, status=1).err
        assert not Path(name).exists()


def test_scores_are_json_in_a_file_of_that_name(cli, commands):
    cli("evaluate", *commands["evaluate"], "--out", "scores.json")
    assert json.loads(Path("scores.json").read_text())["tokens"] == 1


def test_no_book_of_a_project_is_replaced_by_its_verses(cli):
    write_project("project", {"42MRKX.txt": "\\id MRK\n\\c 1\n\\v 1 a"}, FileNamePostPart="X.txt")
    assert "is an input" in cli("verses", "project", "--out", "project/42MRKX.txt", "--overwrite", status=1).err
