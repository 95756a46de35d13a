"""The default tagger's networks: those that are shipped, and those that a run teaches."""

import csv
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import bibletensor
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import TaggedText, Text
from bibletensor.data.languages import matching_key
from bibletensor.projection.voting import ballots
from bibletensor.taggers.stacked.attachment import ATTACHMENT_COLUMNS
from bibletensor.taggers.stacked.lessons import Lesson, TaggedRow, mirrored, teach
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.pooling import pool_words
from bibletensor.taggers.stacked.profile import Profile
from bibletensor.taggers.stacked.shipped import SHIPPED_NETWORKS, read_networks, untaught_by
from bibletensor.taggers.stacked.tagger import Stacked

CPU = torch.device("cpu")


def misvoted_language(letters, device):
    """A language whose adpositions are all voted DET, as postpositions often are. It has no determiners."""
    generator = torch.Generator().manual_seed(len(letters))
    vocabulary = {tag: [f"{letter}{tag.lower()}" for letter in letters] for tag in ("NOUN", "ADP", "VERB")}
    choices = torch.randint(len(letters), (700, 3), generator=generator).tolist()
    sentences = [
        [(vocabulary[tag][choice], tag) for tag, choice in zip(vocabulary, row, strict=True)] for row in choices
    ]
    tagged = TaggedText.from_sentences(sentences, UD).to(device)
    votes = tagged.word_tag_counts().float()
    votes[:, UD.index("DET")] = votes[:, UD.index("ADP")]
    votes[:, UD.index("ADP")] = 0
    attachment = votes.new_zeros(len(votes), ATTACHMENT_COLUMNS)
    return tagged, pool_words(Profile.of(tagged.text), {"voter": votes}, attachment, {})


def test_a_taught_network_beats_the_untaught_one_in_a_language_that_it_has_not_met(device):
    generator = torch.Generator(device).manual_seed(0)
    teachers = [misvoted_language(letters, device) for letters in ("abcde", "fghijk", "lmnopqr")]
    taught = teach([Lesson.of(TaggedRow.of(tagged), evidence) for tagged, evidence in teachers] * 3, generator)
    gold, evidence = misvoted_language("αβγδ", device)

    def accuracy(network):
        return (Stacked(UD, evidence, network).tag(gold.text) == gold.tags).float().mean()

    assert accuracy(Network.untaught(len(UD), generator)) == pytest.approx(2 / 3)
    assert accuracy(taught) > 0.99


def test_a_mirrored_lesson_is_that_of_a_language_in_reverse_order():
    def inputs(sentence):
        text = Text.from_sentences([sentence] * 4)
        votes = 4 * ballots(torch.tensor([UD.index(word.upper()) for word in text.words]), len(UD))
        evidence = pool_words(Profile.of(text), {"voter": votes}, torch.zeros(len(votes), ATTACHMENT_COLUMNS), {})
        tagger = Stacked(UD, evidence, Network.untaught(len(UD), torch.Generator()))
        reading = tagger.read(text)
        return tagger.inputs(reading, torch.arange(len(reading.row.place_words))[None])

    turned = mirrored(inputs(["adp", "noun", "verb"]))
    backwards = inputs(["verb", "noun", "adp"])
    assert torch.allclose(turned.lifts, backwards.lifts, atol=0.05)
    assert torch.allclose(turned.bigrams, backwards.bigrams, atol=0.01)


def test_every_teacher_has_a_shipped_network_that_it_had_no_part_in():
    with SHIPPED_NETWORKS.with_name("teachers.tsv").open() as file:
        listed = [row["language"] for row in csv.DictReader(file, dialect="excel-tab")]
    networks = read_networks(SHIPPED_NETWORKS, CPU)
    assert networks[0].teachers == set(map(matching_key, listed))
    assert untaught_by("qaa", networks) is networks[0].network
    notice = SHIPPED_NETWORKS.with_name("NOTICE.md").read_text(encoding="utf-8")
    for language in listed:
        assert untaught_by(matching_key(language), networks) not in (None, networks[0].network)
        assert f"| {language} |" in notice


def test_a_default_run_gives_each_language_such_a_network_and_aligns_no_two_sources(cli, sample_run):
    networks = read_networks(SHIPPED_NETWORKS, CPU)
    for language in ("eng", "nld", "ita"):
        used = bibletensor.load(sample_run / f"models/{language}.safetensors", "cpu").tagger.network
        assert torch.equal(used.word.inward.weight, untaught_by(matching_key(language), networks).word.inward.weight)
    assert "3 to align" in cli("train", "languages=[nld]", "out=run").err
    assert "3 to align, 3 cached" in cli("train", "languages=[nld]", "tagger.teachers=3", "out=taught").err


def test_a_language_that_is_no_source_can_teach_a_network_of_ones_own(cli, data):
    rows = ["language treebank votes fold", "nld nld-dev.conllu no a"]
    rows += [f"{language} {language}-train.conllu yes {language}" for language in ("deu", "eng", "spa")]
    Path("teachers.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    script = Path(__file__).parents[1] / "scripts/teach_networks.py"
    options = ["--teachers", "teachers.tsv", "--out", "mine.safetensors", "--books", "all", "--cache", "cache"]
    subprocess.run([sys.executable, script, ".", *options], check=True, capture_output=True)
    cli("train", *data, "languages=[nld]", "tagger.network=mine.safetensors", "out=run")
    networks = read_networks(Path("mine.safetensors"), CPU)
    assert networks[0].teachers - networks[1].teachers == {"nl"}
    used = bibletensor.load("run/models/nld.safetensors", "cpu").tagger.network
    assert torch.equal(used.word.inward.weight, networks[1].network.word.inward.weight)


def test_a_file_that_holds_no_networks_is_refused_before_anything_is_aligned(cli):
    Path("mine.safetensors").write_text("nothing")
    assert "teach_networks.py" in cli("train", "tagger.network=mine.safetensors", "cache=cache", status=1).err
    assert not Path("cache/links").exists()


def test_on_real_data_the_shipped_network_beats_the_untaught_one(shared):
    data = bibletensor.DataSettings(str(shared / "bibles"), str(shared / "treebanks"))
    settings = bibletensor.TrainSettings(data=data, languages=["hin"], sources=["nor", "hun"], books="MRK", out="run")

    def accuracy(**changes):
        return bibletensor.train(replace(settings, **changes), quiet=True)["mean_accuracy"]

    assert accuracy() > accuracy(tagger=bibletensor.StackedSettings(teachers=0), out="untaught") + 2
