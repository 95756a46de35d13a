"""Taking a run's data elsewhere as lines of text."""

import csv
import gzip
import json
import shutil
from collections import Counter
from pathlib import Path

import conllu
import pytest

import bibletensor
from bibletensor.commands.export import export_interlinear, export_lexicon, export_links
from bibletensor.data.discovery import SAMPLE
from bibletensor.formats.dictionaries import read_dictionary


def test_the_tagged_bible_is_conllu_that_keeps_the_text(cli, sample_run):
    sentences = conllu.parse(cli("export", sample_run, "bible", "nld").out)
    verses = dict(line.split("\t") for line in cli("verses", SAMPLE / "bibles/nld.txt").out.splitlines())
    exported = {sentence.metadata["sent_id"].replace("_", " "): sentence.metadata["text"] for sentence in sentences}
    assert exported == verses
    pairs = [(token["form"], token["upos"]) for token in sentences[0]]
    assert bibletensor.load(sample_run / "models/nld.safetensors").tag([word for word, _ in pairs]) == pairs


def test_the_dictionary_can_be_read_again(cli, sample_run):
    cli("export", sample_run, "dictionary", "nld", "--out", "words.tsv")
    expected = {}
    for word, tags in bibletensor.load(sample_run / "models/nld.safetensors").dictionary.entries().items():
        if word[0].isalpha():
            expected.setdefault(word.lower(), set()).update(tags)
    assert read_dictionary(Path("words.tsv")) == expected


def test_words_and_links_agree(cli, sample_run):
    def export(what):
        return cli("export", sample_run, what, "nld", "eng").out.splitlines()

    linked = Counter()
    for links, verse in zip(export("links"), export("bitext"), strict=True):
        source, target = (side.lower().split() for side in verse.split("\t")[1].split(" ||| "))
        for link, score in (item.split(":") for item in links.split()):
            assert 0 <= float(score) <= 1
            position, target_position = map(int, link.split("-"))
            linked[source[position], target[target_position]] += 1
    rows = [line.split("\t") for line in export("words")[1:]]
    assert ["en", "and"] in [row[:2] for row in rows]
    assert all(linked[word, other] == int(count) for word, other, count, _ in rows)


def test_the_word_lists_join(cli, sample_run):
    def export(*arguments):
        return list(csv.DictReader(cli("export", sample_run, *arguments).out.splitlines(), delimiter="\t"))

    lexicon = {row["word"]: row for row in export("lexicon", "nld")}
    assert {"god", "de"} <= {row["word"] for row in export("dictionary", "nld")} <= set(lexicon)
    links = Counter()
    for row in export("words", "nld", "eng"):
        links[row["nld"]] += int(row["links"])
        assert links[row["nld"]] <= int(lexicon[row["nld"]]["count"])
        if float(row["share"]) > 0.5:
            assert row["eng"] in lexicon[row["nld"]]["gloss"].lower().split(", ")


def test_exports_need_neither_the_cache_nor_the_same_folder_but_do_need_the_same_text(cli, data, monkeypatch):
    cli("train", *data, "languages=[nld]", "tagger=tnt", "out=run", "cache=cache")
    before = cli("export", "run", "links", "nld", "eng").out
    shutil.rmtree("cache")
    monkeypatch.chdir("bibles")
    assert cli("export", "../run", "links", "nld", "eng").out == before
    Path("nld.txt").write_text(Path("nld.txt").read_text().replace("de", "die"))
    assert "Train again" in cli("export", "../run", "links", "nld", "eng", status=1).err


def test_links_are_exported_where_verse_matching_comes_out_otherwise(cli, sample_run):
    shutil.copytree(sample_run, "run")
    metrics = json.loads(Path("run/metrics.json").read_text())
    metrics["data"]["nld"]["digest"] = "as matched on another device"
    Path("run/metrics.json").write_text(json.dumps(metrics))
    other, same = (cli("export", run, "links", "nld", "eng") for run in ("run", sample_run))
    assert other.out == same.out != ""
    assert "not the links that run was trained on" in other.err
    assert same.err == ""


@pytest.mark.parametrize("what", ["links", "words", "bitext"])
def test_an_earlier_versions_run_exports_and_says_that_its_links_may_differ(cli, sample_run, monkeypatch, what):
    monkeypatch.setattr("bibletensor.pipeline.stored_run.RUN_FORMAT", 99)
    exported = cli("export", sample_run, what, "nld", "eng")
    assert exported.out
    assert "earlier version" in exported.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("bible xyz", "no language xyz"),
        ("links nld", "two languages"),
        ("links nld nld", "different"),
        ("bible nld --verses MRK", "does not take --verses"),
        ("dictionary nld --out words.xlsx", "cannot be written as .xlsx"),
        ("lexicon", "Name one of the languages"),
        ("lexicon nld eng", "--gloss eng"),
        ("lexicon nld --gloss xyz", "deu eng"),
        ("lexicon nld --out words.pdf", ".tsv .xlsx .csv .lift"),
        ("interlinear nld --verses XYZ", "'XYZ' is not known"),
        ("interlinear nld --verses GEN40", "has no GEN40"),
    ],
)
def test_a_mistake_is_explained(cli, sample_run, arguments, message):
    assert message in cli("export", sample_run, *arguments.split(), status=1).err


@pytest.mark.parametrize("what", ["dictionary", "lexicon"])
def test_a_file_is_replaced_only_when_asked(cli, sample_run, what):
    Path("mine.tsv").write_text("mine")
    assert "--overwrite" in cli("export", sample_run, what, "nld", "--out", "mine.tsv", status=1).err
    assert Path("mine.tsv").read_text() == "mine"
    cli("export", sample_run, what, "nld", "--out", "mine.tsv", "--overwrite")
    assert Path("mine.tsv").read_text(encoding="utf-8") == cli("export", sample_run, what, "nld").out


@pytest.mark.parametrize("out", ["nld.tsv", "eng.tsv", "./eng.tsv", "link.tsv"])
def test_no_export_replaces_a_bible_that_it_reads(cli, out):
    for name in ("nld", "eng"):
        Path(f"{name}.tsv").write_text(cli("verses", SAMPLE / f"bibles/{name}.txt").out, encoding="utf-8")
    Path("link.tsv").hardlink_to("eng.tsv")
    before = Path(out).read_bytes()
    assert (
        "input" in cli("export", "nld.tsv", "lexicon", "--gloss", "eng.tsv", "--out", out, "--overwrite", status=1).err
    )
    assert Path(out).read_bytes() == before


@pytest.mark.parametrize("what", ["bible nld", "dictionary nld", "links nld eng"])
def test_no_export_replaces_a_bible_of_its_run(cli, sample_run, what):
    shutil.copytree(sample_run, "run")
    metrics = json.loads(Path("run/metrics.json").read_text())
    metrics["data"]["deu"]["files"] = [shutil.copy(SAMPLE / "bibles/nld.txt", "deu.txt")]
    Path("run/metrics.json").write_text(json.dumps(metrics))
    assert "input" in cli("export", "run", *what.split(), "--out", "deu.txt", "--overwrite", status=1).err


def test_the_python_functions_give_what_the_commands_write(cli, sample_run):
    assert export_links(sample_run, "nld", "eng") == cli("export", sample_run, "links", "nld", "eng").out
    lexicon = export_lexicon(sample_run, "nld", "words.tsv.gz")
    assert (
        gzip.decompress(Path("words.tsv.gz").read_bytes()).decode() == cli("export", sample_run, "lexicon", "nld").out
    )
    assert next(entry.glosses for entry in lexicon.entries if entry.word == "zee") == ["sea"]
    model = bibletensor.load(sample_run / "models/nld.safetensors")
    (verse,) = export_interlinear(sample_run, "nld", verses="GEN 1:1", model=model).verses
    assert (verse.words[0].form, verse.words[0].gloss) == ("God", "God")
    assert [path.name for path in Path().iterdir()] == ["words.tsv.gz"]
