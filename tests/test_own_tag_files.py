"""`tag` and `evaluate` with a model that has a user's own tags, and what else `tag` writes."""

import json
import unicodedata

import pytest
from bible_files import write

import bibletensor
from bibletensor.corpus.answers import Answers, OwnTag


@pytest.fixture(scope="module")
def model(sample_run, tmp_path_factory):
    path = tmp_path_factory.mktemp("own") / "model.safetensors"
    answers = Answers({"de": ("ART",)}, [], {"ART": OwnTag("DET")})
    bibletensor.load(sample_run / "models/nld.safetensors").corrected(answers).save(path)
    return path


def conllu(*rows):
    lines = (f"{number}\t{word}\t_\t{upos}\t{xpos}" + "\t_" * 5 for number, (word, upos, xpos) in enumerate(rows, 1))
    return "# text = de man\n" + "\n".join(lines) + "\n"


def test_own_tags_go_in_xpos_beside_uds(cli, model):
    out = cli("tag", model, write("a.txt", "de man"), "--confidence").out
    assert [line.split("\t")[3:5] for line in out.splitlines()[2:4]] == [["DET", "ART"], ["NOUN", "NOUN"]]


@pytest.mark.parametrize(
    ("name", "content", "accuracy", "column"),
    [
        ("own.tsv", "de\tART\nman\tNOUN\nis\tUNSEEN\nde\tART\n", 75, None),
        ("both.conllu", conllu(("de", "X", "ART"), ("man", "X", "NOUN")), 100, None),
        ("ud.tsv", "de\tDET\nman\tVERB\n", 50, "UPOS"),
        ("other.conllu", conllu(("de", "DET", "DT"), ("man", "NOUN", "NN")), 100, "UPOS"),
    ],
)
def test_a_model_is_scored_on_its_own_tags_where_the_gold_file_has_them(cli, model, name, content, accuracy, column):
    for options in [[], ["--raw"]] if name.endswith(".conllu") else [[]]:
        scores = json.loads(cli("evaluate", model, write(name, content), "--json", *options).out)
        assert (scores["accuracy"], scores.get("upos_f1", accuracy), scores.get("scored_column")) == (
            accuracy,
            accuracy,
            column,
        )


def test_a_dictionary_may_have_own_tags(model):
    scores = bibletensor.evaluate_dictionary(bibletensor.load(model), write("a.tsv", "de\tART\n"), write("a.txt", "de"))
    assert scores["accuracy"] == 100


def test_an_empty_lemma_is_filled_and_a_given_one_is_kept(cli, model):
    rows = conllu(("de", "_", "_"), ("man", "_", "_")).replace("de\t_", "de\tmine")
    lines = cli("tag", model, write("a.conllu", rows)).out.splitlines()
    assert [line.split("\t")[2] for line in lines[1:3]] == ["mine", bibletensor.load(model).annotate("man")[0][0].lemma]


def test_output_is_composed_if_asked(cli, model):
    text = unicodedata.normalize("NFD", "Ọmọ náà lọ.")
    assert text in cli("tag", model, write("a.txt", text)).out
    assert unicodedata.is_normalized("NFC", cli("tag", model, "a.txt", "--nfc").out)


def test_a_script_that_cannot_be_split_is_said_to_be_so(cli, model):
    assert cli("tag", model, write("a.txt", "ꦲꦤꦕꦫꦏꦢꦠꦱꦮꦭꦥꦝꦗꦪꦚꦩꦒꦧꦛꦔꦲꦤꦕꦫꦏꦢꦠꦱꦮꦭ\n" * 3)).err.count("cannot be split") == 1
