"""The default tagger's networks: those that are shipped, and those that a run pretrains."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import bibletensor
from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import TaggedText
from bibletensor.data.languages import matching_key
from bibletensor.features.building import VotedText, build_tables
from bibletensor.features.vocabulary import Vocabulary
from bibletensor.runtime.records import encode
from bibletensor.taggers.protocol import TrainingLanguage
from bibletensor.taggers.stacked.augmentation import mirror
from bibletensor.taggers.stacked.inputs import TextInputs
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.network_file import SHIPPED_NETWORKS, network_without, read_networks
from bibletensor.taggers.stacked.pretraining import pretrain
from bibletensor.taggers.stacked.tagger import Stacked

CPU = torch.device("cpu")


def tables_of(text, votes):
    words = VotedText.without_votes(text, len(UD))._replace(votes={"voter": votes})
    return build_tables(words, Vocabulary.of(text), UD, treebanks={})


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
    tables = tables_of(tagged.text, votes)
    return TrainingLanguage(tagged, tables, tables)


def test_a_pretrained_network_beats_the_untrained_one_in_a_language_that_it_has_not_met(device):
    generator = torch.Generator(device).manual_seed(0)
    languages = [misvoted_language(letters, device) for letters in ("abcde", "fghijk", "lmnopqr")]
    gold, tables, *_ = misvoted_language("αβγδ", device)

    def accuracy(network):
        return float((Stacked(tables, network).tag(gold.text) == gold.tags).float().mean())

    assert accuracy(Network.untrained(len(UD), generator)) == pytest.approx(2 / 3)
    assert accuracy(pretrain(languages * 2, generator)) > 0.99


def test_a_mirrored_window_is_that_of_a_language_in_reverse_order(monkeypatch):
    def batch(sentence):
        tagged = TaggedText.from_sentences([[(tag.lower(), tag) for tag in sentence]] * 4, UD)
        inputs = TextInputs.of(tagged.text, tables_of(tagged.text, tagged.word_tag_counts().float()))
        return inputs.batch(torch.arange(len(inputs.words))), inputs.targets(tagged)[None]

    monkeypatch.setattr("bibletensor.taggers.stacked.augmentation.MIRRORED_SHARE", 1)
    turned, turned_tags = mirror(*batch(["ADP", "NOUN", "VERB"]))
    backwards, tags = batch(["VERB", "NOUN", "ADP"])
    assert torch.equal(turned_tags, tags)
    for name in ("votes", "tags_before", "tags_after"):
        assert torch.allclose(turned.features[name], backwards.features[name], atol=0.05)
    assert torch.allclose(turned.bigrams, backwards.bigrams, atol=0.01)


@pytest.mark.parametrize("kind", ["distributions", "scalars"])
def test_weights_whose_features_are_swapped_or_unknown_are_refused(kind):
    stored = read_networks(SHIPPED_NETWORKS, CPU)[0].network.to_stored()
    first, second, *rest = stored[kind]
    for names in ([second, first, *rest], ["new", second, *rest]):
        with pytest.raises(bibletensor.UserError, match="was trained on the features"):
            Network.from_stored(stored | {kind: names})


def test_every_training_language_has_a_shipped_network_that_it_had_no_part_in():
    with SHIPPED_NETWORKS.with_name("teachers.tsv").open() as file:
        listed = [row["language"] for row in csv.DictReader(file, dialect="excel-tab")]
    networks = read_networks(SHIPPED_NETWORKS, CPU)
    assert networks[0].languages == set(map(matching_key, listed))
    assert network_without("qaa", networks) is networks[0].network
    notice = SHIPPED_NETWORKS.with_name("NOTICE.md").read_text(encoding="utf-8")
    for language in listed:
        assert network_without(matching_key(language), networks) not in (None, networks[0].network)
        assert f"| {language} |" in notice


def test_a_default_run_gives_each_language_such_a_network_and_aligns_no_two_sources(cli, sample_run):
    networks = read_networks(SHIPPED_NETWORKS, CPU)
    for language in ("eng", "nld", "ita"):
        used = bibletensor.load(sample_run / f"models/{language}.safetensors", "cpu").tagger.network
        assert torch.equal(
            used.word.hidden.weight, network_without(matching_key(language), networks).word.hidden.weight
        )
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
    assert networks[0].languages - networks[1].languages == {"nl"}
    used = bibletensor.load("run/models/nld.safetensors", "cpu").tagger.network
    assert torch.equal(used.word.hidden.weight, networks[1].network.word.hidden.weight)


def test_a_file_that_holds_no_networks_is_refused_before_anything_is_aligned(cli):
    Path("mine.safetensors").write_text("nothing")
    assert "teach_networks.py" in cli("train", "tagger.network=mine.safetensors", "cache=cache", status=1).err
    assert not Path("cache/links").exists()


def test_a_file_of_an_earlier_releases_networks_is_refused_with_the_cure(cli):
    Path("old.safetensors").write_bytes(encode(networks_format=1, kind="stacked", networks={}))
    assert "teach_networks.py again" in cli("train", "tagger.network=old.safetensors", status=1).err


def test_on_real_data_far_languages_keep_their_accuracy(shared):
    data = bibletensor.DataSettings(str(shared / "bibles"), str(shared / "treebanks"))
    least = {"heb": 57, "hin": 74, "lug": 75, "yor": 71}
    settings = bibletensor.TrainSettings(data=data, languages=list(least), sources=["eng", "spa", "ind"], books="LUK")
    scores = bibletensor.train(settings, quiet=True)["rounds"]["k-SRC"]["languages"]
    accuracies = {name: found["accuracy_12_tags"] for name, found in scores.items()}
    assert all(accuracies[name] > least[name] for name in least), accuracies
