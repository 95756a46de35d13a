"""The default tagger."""

import json
import random
import re
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from unordered import UnorderedSums

import bibletensor
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.taggers.stacked.fine_tuning import pseudo_labels


@pytest.fixture
def model(sample_run, device):
    return bibletensor.load(sample_run / "models/nld.safetensors", device)


def test_probabilities_do_not_depend_on_how_the_text_is_cut_up(model, monkeypatch):
    chance = random.Random(0)
    sentences = [chance.choices([*model.dictionary.words, "Nieuw", "12"], k=size) for size in (1, 30, 0, 2, 1, 9)]
    whole = model.probabilities(Text.from_sentences(sentences))
    assert torch.allclose(whole.sum(1), torch.ones(43))
    alone = torch.cat([model.probabilities(Text.from_sentences([sentence])) for sentence in sentences])
    monkeypatch.setattr("bibletensor.taggers.stacked.inputs.batch_elements", lambda device: 64 * 3)
    for other in (alone, model.probabilities(Text.from_sentences(sentences))):
        assert torch.allclose(whole, other, atol=1e-4)


def test_confidence_goes_in_misc_once(cli, sample_run):
    Path("in.txt").write_text("God zag de zee.")
    Path("in.conllu").write_text(
        first := cli("tag", sample_run / "models/nld.safetensors", "in.txt", "--confidence").out
    )
    assert re.search(r"\tzee\t.*\tConfidence=[01]\.\d\d\|SpaceAfter=No\n.*\tPUNCT\t.*\tConfidence=1.00", first)
    assert cli("tag", sample_run / "models/nld.safetensors", "in.conllu", "--confidence").out == first
    assert (
        "no confidence"
        in cli("tag", sample_run / "models/eng.supervised.safetensors", "in.txt", "--confidence", status=1).err
    )


def test_the_estimate_is_in_the_model_and_needs_no_dev_file(cli, data, model):
    Path("treebanks/nld-dev.conllu").unlink()
    cli("train", *data, "languages=[nld]", "out=run")
    scores = json.loads(Path("run/metrics.json").read_text())["rounds"]["k-SRC"]["languages"]["nld"]
    assert "accuracy" not in scores
    low, high = model.estimate_range
    assert scores["estimate_range"] == [low, high]
    assert 0 < low < scores["estimate"] == model.estimate < high < 100


@pytest.mark.parametrize("tagger", ["stacked", "tnt", "perceptron", "garrette", "bhmm"])
def test_labelled_sentences_overrule_the_projection_and_teach_new_words(cli, tagger):
    sentence = [("God", "PROPN"), ("blorft", "VERB"), ("de", "PART"), ("zee", "NOUN"), (".", "PUNCT")]
    Path("mine.txt").write_text((" ".join(f"{word}/{tag}" for word, tag in sentence) + "\n") * 5)
    cli("train", "languages=[nld]", "data.labelled=mine.txt", f"tagger={tagger}", "out=run")
    assert bibletensor.load("run/models/nld.safetensors").tag([word for word, _ in sentence]) == sentence


@pytest.mark.parametrize(
    ("content", "message"), [("de\tAT0\nzee\tNN1\n", "'AT0', given for 'de', is not a tag"), ("\n", "is empty")]
)
def test_bad_labelled_sentences_give_a_message_and_no_model(cli, content, message):
    Path("mine.tsv").write_text(content)
    assert message in cli("train", "languages=[nld]", "data.labelled=mine.tsv", status=1).err
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    "setting", ["rounds=2", "tagset=universal", "tagger.teachers=2", "sources=[deu]", "tagger.teachers=0"]
)
def test_it_works_with_the_other_settings(cli, setting):
    cli("train", "languages=[eng,nld]", setting, "out=run")
    assert json.loads(Path("run/metrics.json").read_text())["mean_accuracy"] > 65


def test_the_upper_bound_learns_from_the_treebank_alone(cli):
    cli("train", "languages=[eng,nld]", "upper_bound=true", "out=run")
    bounds = json.loads(Path("run/metrics.json").read_text())["upper_bound"]["languages"]
    assert list(bounds) == ["eng"]
    assert bounds["eng"]["accuracy"] > 75


@pytest.mark.parametrize("change", [str.upper, str.lower])
def test_text_all_in_capitals_or_without_any_is_tagged_as_usual(model, change):
    words = ["De", "man", "zag", "het", "water", "en", "de", "aarde", "."]
    assert [tag for _, tag in model.tag(list(map(change, words)))] == [tag for _, tag in model.tag(words)]


def test_a_capital_says_less_of_names_where_every_noun_has_one(sample_run):
    german = bibletensor.load(sample_run / "models/deu.safetensors").tagger
    text = Text.from_sentences([["Er", "sah", "den", "Blorf", "."]]).to(german.tables.counts.device)
    unaware = replace(german, tables=replace(german.tables, capitalised_nouns=0))
    nouns = [UD.index("NOUN"), UD.index("PROPN")]
    with_rule, without = (tagger.probabilities(text)[3, nouns] for tagger in (german, unaware))
    assert german.tables.capitalised_nouns > 0.9
    assert with_rule[0] > without[0]
    assert float(with_rule.sum()) == pytest.approx(float(without.sum()), abs=1e-4)


def test_a_symbol_that_the_bible_uses_as_a_word_is_tagged_as_one(cli, data):
    dutch = Path("bibles/nld.txt")
    dutch.write_text(re.sub(r"\b[Ee]n\b", "+", dutch.read_text()))
    cli("train", *data, "languages=[nld]", "out=run")
    tagged = dict(bibletensor.load("run/models/nld.safetensors").tag(["de", "man", "+", "de", "zee", "%"]))
    assert (tagged["+"], tagged["%"]) == ("CCONJ", "SYM")


@pytest.mark.parametrize(("sources", "lends"), [("null", True), ("[eng,afr]", True), ("[eng]", False)])
def test_a_relatives_treebank_lends_its_words_without_its_bible(cli, data, sources, lends):
    rows = Path("treebanks/nld-dev.conllu").read_text().strip() + "\n\n1\tblorfig\t_\tADV\t_\t_\t_\t_\t_\t_\n\n"
    Path("treebanks/afr-train.conllu").write_text(rows * 5)
    cli("train", *data, "languages=[nld]", f"sources={sources}", "out=run")
    assert (bibletensor.load("run/models/nld.safetensors").tag(["Hij", "zag", "blorfig", "."])[2][1] == "ADV") == lends


def test_a_words_sure_tokens_settle_its_unsure_ones():
    text = Text.from_sentences([["a", "A", "a", "b"]])
    probabilities = torch.tensor([[0.0, 1], [0, 1], [0.5, 0.5], [0.5, 0.5]])
    assert pseudo_labels(text, probabilities).tolist() == [1, 1, 1, -1]


def test_raw_text_teaches_the_tagger_its_new_words(cli, model):
    def noun_probability(tagger):
        return tagger.probabilities(Text.from_sentences([["Hij", "blorft", "."]]))[1, UD.index("NOUN")]

    Path("story.txt").write_text("God zag de blorft.\n" * 30)
    cli("train", "languages=[nld]", "data.raw=story.txt", "out=run")
    assert noun_probability(bibletensor.load("run/models/nld.safetensors")) > noun_probability(model) + 0.05


def test_on_a_gpu_it_sums_floats_in_a_fixed_order(as_gpu, monkeypatch):
    monkeypatch.setattr("bibletensor.corpus.pieces.LEAST_STEMS", 1)  # The sample is too small to show affixes.
    monkeypatch.setattr("bibletensor.features.vocabulary.CLITIC_RATIO", 0)
    monkeypatch.setattr("bibletensor.taggers.stacked.fine_tuning.MOST_STEPS", 2)
    monkeypatch.setattr("bibletensor.runtime.runner.pooled_map", lambda task, jobs, *_: (task(job) for job in jobs))
    Path("story.txt").write_text("God zag de zee.")
    data = bibletensor.DataSettings(raw="story.txt")
    tagger = bibletensor.StackedSettings(teachers=2)
    settings = bibletensor.TrainSettings(data=data, languages=["nld"], tagger=tagger, out="run", device="cpu")
    with as_gpu(), UnorderedSums() as unordered:
        bibletensor.train(settings, quiet=True)
        bibletensor.load("run/models/nld.safetensors", "cpu").tag([["de zee"]])
    assert not unordered.places


def test_python_raises_when_its_only_target_fails(monkeypatch):
    def fail(*_):
        raise bibletensor.UserError("It cannot be fitted.")

    monkeypatch.setattr(bibletensor.StackedSettings, "fit", fail)
    with pytest.raises(bibletensor.UserError, match="nld: It cannot be fitted"):
        bibletensor.train(bibletensor.TrainSettings(languages=["nld"], out="run"), quiet=True)
    assert list(json.loads(Path("run/metrics.json").read_text())["failures"]) == ["nld"]
