"""The default tagger with a pretrained encoder."""

import json
import random
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import bibletensor
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import Text
from bibletensor.taggers.encoder.frozen import _opened
from bibletensor.taggers.stacked.gating import (
    SHIPPED_GATES,
    SIGNALS,
    GateExamples,
    fit_gate,
    measure_agreement,
    product_of_experts,
    shipped_gate,
)
from bibletensor.taggers.stacked.network_file import SHIPPED_NETWORKS, read_networks

pytest.importorskip("transformers")
from encoders import NEW_WORDS, edit_json, sample_tags, save_encoder

CPU = torch.device("cpu")
SOURCES = ["deu", "eng", "spa"]
NEW_SENTENCE = ["de", "zwoeg", "zee", "blorft", "prak", "."]


def train(out, **changes):
    settings = bibletensor.TrainSettings(languages=["nld"], out=str(out), cache=str(Path(out).parent / "cache"))
    scores = bibletensor.train(replace(settings, **changes), quiet=True)["rounds"]["k-SRC"]["languages"]
    (language,) = scores
    return bibletensor.load(Path(out, f"models/{language}.safetensors")), scores[language]


def right_new_words(model):
    return sum(NEW_WORDS.get(word) == tag for word, tag in model.tag(NEW_SENTENCE))


@pytest.fixture(scope="module")
def light(sample_run):
    return bibletensor.load(sample_run / "models/nld.safetensors")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, light):
    folder = tmp_path_factory.mktemp("probing")
    train(folder / "run", encoder=str(save_encoder(folder / "encoder", sample_tags(light))))
    return folder


@pytest.fixture
def model(folder):
    return bibletensor.load(folder / "run/models/nld.safetensors")


def test_an_encoder_that_knows_the_language_tags_words_that_the_bible_lacks(model, light, folder):
    assert right_new_words(model) == 3 > right_new_words(light)
    assert model.encoder == str(folder / "encoder")
    assert model.estimate_range[0] < model.estimate != light.estimate


def test_the_rest_of_the_model_is_the_one_that_was_trained_without_it(cli, model, light, folder, sample_run):
    text = Text.from_sentences([NEW_SENTENCE])
    assert torch.allclose(model.without_encoder().probabilities(text), light.probabilities(text), atol=1e-3)
    Path("in.txt").write_text(" ".join(NEW_SENTENCE))
    expected = cli("tag", sample_run / "models/nld.safetensors", "in.txt").out
    assert cli("tag", folder / "run/models/nld.safetensors", "in.txt", "--no-encoder").out == expected
    assert cli("tag", folder / "run/models/nld.safetensors", "in.txt").out != expected


def test_an_encoder_that_does_not_know_the_language_is_not_needed(cli, light, tmp_path):
    chance = random.Random(0)
    muddled = {word.lower(): chance.choice(UD) for word in light.dictionary.words}
    save_encoder(tmp_path / "encoder", sample_tags(light) | muddled)
    assert "not used" in cli("train", "languages=[nld]", "encoder=encoder", "out=run").out
    cli("report", "run")
    assert "neither uses nor needs it" in Path("run/report.html").read_text()
    assert bibletensor.load("run/models/nld.safetensors").to_bytes() == light.to_bytes()


def test_a_sources_own_treebank_does_not_reach_its_probe(data, folder):
    def probe(out):
        files = bibletensor.DataSettings("bibles", "treebanks")
        model, _ = train(out, data=files, languages=["eng"], encoder=str(folder / "encoder"))
        return model.tagger.ensemble.probes[0].output.weight

    before = probe("first")
    for language, is_same in (("eng", True), ("deu", False)):
        path = Path(f"treebanks/{language}-train.conllu")
        path.write_text(path.read_text().replace("\tADJ\t", "\tADV\t"))
        assert torch.equal(probe(language), before) == is_same


def test_probabilities_do_not_depend_on_how_much_is_encoded_at_a_time(model, monkeypatch):
    text = Text.from_sentences([NEW_SENTENCE, [], ["zee"], NEW_SENTENCE * 9, []])
    whole = model.probabilities(text)
    assert torch.allclose(whole.sum(1), torch.ones(61))
    monkeypatch.setattr("bibletensor.taggers.stacked.ensemble.ENCODED_TOKENS", 2)
    monkeypatch.setattr("bibletensor.taggers.stacked.inputs.batch_elements", lambda device: 64 * 3)
    assert torch.allclose(whole, model.probabilities(text), atol=0.02)


def test_review_and_correct_work_with_it_and_answers_outlive_it(cli, folder):
    assert "answer" in cli("review", folder / "run", "nld", "--words", 3).out
    Path("answers.tsv").write_text("word\tanswer\nzwoeg\tNUM\n")
    cli("correct", folder / "run/models/nld.safetensors", "answers.tsv", "--out", "new.safetensors")
    corrected = bibletensor.load("new.safetensors")
    assert right_new_words(corrected) == 2
    assert ("zwoeg", "NUM") in corrected.tag(NEW_SENTENCE)
    assert ("zwoeg", "NUM") in corrected.without_encoder().tag(NEW_SENTENCE)


def test_with_raw_text_it_teaches_the_light_tagger(folder):
    Path("nld.txt").write_text("De zwoeg zee blorft prak.\n" * 200)
    raw = bibletensor.DataSettings(raw="nld.txt")
    taught, _ = train(folder / "raw", data=raw, encoder=str(folder / "encoder"))
    alone, _ = train(folder / "raw_alone", data=raw)

    def right_mass(tagger):
        probabilities = tagger.probabilities(Text.from_sentences([NEW_SENTENCE]))
        return sum(float(probabilities[NEW_SENTENCE.index(word), UD.index(tag)]) for word, tag in NEW_WORDS.items())

    assert right_mass(taught.without_encoder()) > right_mass(alone) + 0.1


def test_a_changed_or_missing_encoder_is_named_with_the_cure(cli, folder):
    shutil.copytree(folder / "encoder", "my encoder")
    cli("train", "languages=[nld]", "encoder=my encoder", "out=run", f"cache={folder / 'cache'}")
    Path("in.txt").write_text("God zag de zee.")
    edit_json(Path("my encoder/config.json"), layer_norm_eps=0.1)
    _opened.cache_clear()
    message = cli("tag", "run/models/nld.safetensors", "in.txt", status=1).err
    assert "has changed" in message
    assert "--no-encoder" in message
    assert "overwrite" in cli("train", "languages=[nld]", "encoder=my encoder", "out=run", status=1).err
    shutil.rmtree("my encoder")
    assert "is missing" in cli("tag", "run/models/nld.safetensors", "in.txt", status=1).err
    assert "\tNOUN\t" in cli("tag", "run/models/nld.safetensors", "in.txt", "--no-encoder").out


def test_an_encoder_with_no_tokeniser_is_said_to_lack_it(cli, folder):
    shutil.copytree(folder / "encoder", "bare", ignore=shutil.ignore_patterns("*token*", "vocab*"))
    assert "lacks its tokeniser's files" in cli("train", "languages=[nld]", "encoder=bare", status=1).err


def test_transformers_is_imported_only_for_an_encoder(cli, folder):
    program = (
        "import sys, bibletensor\n"
        "bibletensor.train(bibletensor.TrainSettings(languages=['nld'], cache='cache'), quiet=True)\n"
        "bibletensor.load(sys.argv[1]).without_encoder().tag('De zee.')\n"
        "assert not {'transformers', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, folder / "run/models/nld.safetensors"], check=True)
    assert "encoder" in cli("train", "languages=[nld]", "tagger=tnt", "encoder=no/such", "out=run").err


def test_agreement_is_cohens_kappa():
    def sure(*tags):
        return torch.eye(len(UD))[[UD.index(tag) for tag in tags]]

    first = sure("NOUN", "NOUN", "VERB", "VERB")
    assert measure_agreement(first, sure("PROPN", "NOUN", "AUX", "VERB"), UD) == 1
    assert measure_agreement(first, sure("NOUN", "NOUN", "NOUN", "NOUN"), UD) == 0
    assert measure_agreement(first, sure("NOUN", "NOUN", "NOUN", "VERB"), UD) == 0.5


def test_the_gate_is_learned_word_by_word():
    tags = torch.randint(len(UD), (600,))
    signals = torch.zeros(len(tags), len(SIGNALS))
    signals[:, 0] = 1
    signals[::2, -1] = 1  # The light tagger is right for these words, and the sources' probe for the others.
    guesses = torch.randint(len(UD), (len(tags), 2))
    guesses[::2, 0] = tags[::2]
    guesses[1::2, 1] = tags[1::2]
    experts = torch.eye(len(UD))[guesses]
    gate = fit_gate([GateExamples(experts, signals, tags)], UD)
    assert torch.equal(product_of_experts(experts, signals, gate).argmax(1), tags)


def test_every_training_language_has_a_shipped_gate_that_it_had_no_part_in():
    fits = json.loads(SHIPPED_GATES.read_text())
    networks = read_networks(SHIPPED_NETWORKS, CPU)
    assert [set(fit["languages"].split()) for fit in fits] == [network.languages for network in networks]
    for language in networks[0].languages:
        assert not torch.equal(shipped_gate(language, CPU), shipped_gate("qaa", CPU))


def test_the_script_fits_a_gate_for_each_fold(data, folder):
    rows = ["language treebank votes fold", "nld nld-dev.conllu no a", "ita ita-dev.conllu no b"]
    rows += [f"{language} {language}-train.conllu yes {fold}" for language, fold in zip(SOURCES, "abc", strict=True)]
    Path("teachers.tsv").write_text("\n".join(rows).replace(" ", "\t"))
    script = Path(__file__).parents[1] / "scripts/fit_gates.py"
    options = ["--teachers", "teachers.tsv", "--out", "gates.json", "--books", "all", "--cache", "cache"]
    subprocess.run([sys.executable, script, ".", *options, "--encoder", folder / "encoder"], check=True)
    fits = json.loads(Path("gates.json").read_text())
    assert [len(fit["languages"].split()) for fit in fits] == [5, 3, 3, 4]
    assert all(tuple(fit["weights"]) == SIGNALS and any(fit["weights"]["constant"]) for fit in fits)


def test_the_real_encoder_tags_modern_dutch_that_the_samples_bible_lacks(light, tmp_path):
    model, scores = train(tmp_path / "run", encoder="FacebookAI/xlm-roberta-base")
    sentence = "De/DET regering/NOUN bespreekt/VERB een/DET moeilijk/ADJ voorstel/NOUN over/ADP treinen/NOUN ./PUNCT"
    words, tags = zip(*(token.split("/") for token in sentence.split()), strict=True)

    def errors(tagger):
        return sum(found != tag for (_, found), tag in zip(tagger.tag(words), tags, strict=True))

    assert scores["encoder"] == "used"
    assert errors(model) < errors(light)
    assert len(model.tagger.ensemble.encoder.revision) == 40
    assert len(model.to_bytes()) < len(light.to_bytes()) + 1_000_000
