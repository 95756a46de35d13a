"""Taking a run's data elsewhere, and keeping an aligner."""

import json
import shutil
from pathlib import Path

import conllu
import pytest

import bibletensor
from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.dictionaries import read_dictionary


def test_the_tagged_bible_is_conllu_that_keeps_the_text(cli, sample_run):
    sentences = conllu.parse(cli("export", sample_run, "bible", "nld").out)
    verses = dict(line.split("\t") for line in cli("verses", SAMPLE / "bibles/nld.txt").out.splitlines())
    assert {own.metadata["sent_id"].replace("_", " "): own.metadata["text"] for own in sentences} == verses
    pairs = [(token["form"], token["upos"]) for token in sentences[0]]
    assert bibletensor.load(sample_run / "models/nld.safetensors").tag([word for word, _ in pairs]) == pairs


def test_the_dictionary_can_be_read_again(cli, sample_run):
    Path("words.tsv").write_text(cli("export", sample_run, "dictionary", "nld").out)
    entries = bibletensor.load(sample_run / "models/nld.safetensors").dictionary.entries()
    assert read_dictionary(Path("words.tsv")) == {word: tags for word, tags in entries.items() if word[0].isalpha()}


def test_words_and_links_agree(cli, sample_run):
    words, links, bitext = (
        cli("export", sample_run, what, "nld", "eng").out.splitlines() for what in ("words", "links", "bitext")
    )
    pairs = []
    for line, verse in zip(links, bitext, strict=True):
        left, right = (side.lower().split() for side in verse.split("\t")[1].split(" ||| "))
        for link, score in (item.split(":") for item in line.split()):
            assert 0 <= float(score) <= 1
            pairs.append((left[int(link.split("-")[0])], right[int(link.split("-")[1])]))
    rows = [line.split("\t") for line in words[1:]]
    assert ["en", "and"] in [row[:2] for row in rows]
    assert all(pairs.count((word, other)) == int(count) for word, other, count, _ in rows)


def test_exports_need_neither_the_cache_nor_the_same_folder_but_do_need_the_same_text(cli, data, monkeypatch):
    cli("train", *data, "languages=[nld]", "out=run", "cache=cache")
    before = cli("export", "run", "links", "nld", "eng").out
    shutil.rmtree("cache")
    monkeypatch.chdir("bibles")
    assert cli("export", "../run", "links", "nld", "eng").out == before
    Path("nld.txt").write_text(Path("nld.txt").read_text().replace("de", "die"))
    assert "Train again" in cli("export", "../run", "links", "nld", "eng", status=1).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("bible xyz", "no language xyz"), ("links nld", "two languages"), ("links nld nld", "different")],
)
def test_a_mistake_is_explained(cli, sample_run, arguments, message):
    assert message in cli("export", sample_run, *arguments.split(), status=1).err


@pytest.mark.parametrize("options", ["", "--model ibm2", "--model ibm2 --iterations 1 --keep-case"])
def test_a_saved_aligner_gives_the_same_links_and_aligns_new_text(cli, sample_run, options):
    lines = [line.split("\t")[1] + "\n" for line in cli("export", sample_run, "bitext", "nld", "eng").out.splitlines()]
    Path("all.txt").write_text("".join(lines))
    links = cli("align", "all.txt", *options.split()).out
    assert cli("align", "all.txt", *options.split(), "--save", "model").out == links
    assert cli("align", "all.txt", "--load", "model").out == links
    Path("new.txt").write_text("".join(lines[9:3:-1]) + "\nen zqx God ||| and wvu God\n")
    new = cli("align", "new.txt", "--load", "model").out.splitlines()
    assert new[:7] == [*links.splitlines()[9:3:-1], ""]
    assert {"0-0", "2-2"} <= set(new[7].split())
    assert "--overwrite" in cli("align", "all.txt", "--save", "all.txt", status=1).err
    assert (
        "not a bibletensor aligner"
        in cli("align", "all.txt", "--load", sample_run / "models/nld.safetensors", status=1).err
    )


def test_links_are_exported_where_verse_matching_comes_out_otherwise(cli, sample_run):
    shutil.copytree(sample_run, "run")
    metrics = json.loads(Path("run/metrics.json").read_text())
    metrics["data"]["nld"]["digest"] = "as matched on another device"
    Path("run/metrics.json").write_text(json.dumps(metrics))
    assert cli("export", "run", "links", "nld", "eng").out == cli("export", sample_run, "links", "nld", "eng").out != ""
