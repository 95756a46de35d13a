"""`tag` and `evaluate`, and a model in other programs."""

import io
import json
import random
import shutil
import subprocess
import sys
import threading
import unicodedata
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from subprocess import PIPE

import pytest
import safetensors.torch
import torch
from oracles import tagged
from udtools import udeval

import bibletensor
from bibletensor.corpus.text import Text
from bibletensor.data.discovery import SAMPLE
from bibletensor.evaluation.scores import score_tags
from bibletensor.evaluation.segmentation import Segmentation, score_segmentation
from bibletensor.formats.conllu import UPOS, add_flat_tree, new_sentence
from bibletensor.runtime.records import Records, encode

STORY = "  God zag\nde zee.\tDe aarde was  donker."


@pytest.fixture
def model(sample_run):
    return sample_run / "models/nld.safetensors"


def column(conllu, index):
    return [line.split("\t")[index] for line in conllu.splitlines() if "\t" in line]


def test_raw_text_from_standard_input_is_split_and_tagged(cli, model, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO("\ufeffDe man sliep. Hij at.\r\n\r\n# 1".encode())))
    out = cli("tag", model).out
    assert [line for line in out.splitlines() if "text" in line] == [
        "# text = De man sliep.",
        "# text = Hij at.",
        "# text = # 1",
    ]
    assert column(out, 3)[:7] == ["DET", "NOUN", "VERB", "PUNCT", "PRON", "VERB", "PUNCT"]


def test_conllu_keeps_all_but_the_tag(cli, model):
    lines = [
        "# id",
        "1-2\tdeman" + "\t_" * 8,
        "1\tde\tde\t{}\tx\tF=1\t2\tdet\t_\t_",
        "2\tman\tmens\t{}" + "\t_" * 5 + "\tM=1",
        "2.1\te\t_\tX" + "\t_" * 6,
    ]
    template = "\n".join(lines) + "\n\n"
    Path("in.conllu").write_text(template.format("X", "_"))
    assert cli("tag", model, "in.conllu").out == template.format("DET", "NOUN")


def test_the_twelve_tags_go_in_xpos(cli):
    cli("train", "recipe=paper", "languages=[nld]", "out=run")
    Path("in.txt").write_text("De man sliep.")
    out = cli("tag", "run/models/nld.safetensors", "in.txt").out
    assert (column(out, 3), column(out, 4)) == (["_"] * 4, ["DET", "NOUN", "VERB", "."])


def test_python_takes_text_tokens_or_sentences(model):
    loaded = bibletensor.load(model)
    expected = [("de", "DET"), ("man", "NOUN")]
    assert loaded.tag(["de", "man"]) == expected
    assert loaded.tag("de man") == loaded.tag([["de", "man"]]) == [expected]
    assert loaded.tag("") == loaded.tag([]) == []


def test_a_model_of_format_1_still_splits_off_an_apostrophe():
    (sentence,) = bibletensor.load(Path(__file__).parent / "stored/tnt-1.safetensors").tag("Petrus' boot")
    assert [word for word, _ in sentence] == ["Petrus", "'", "boot"]


def test_decomposed_accents_tag_alike_and_stay_as_typed(sample_run):
    loaded = bibletensor.load(sample_run / "models/spa.safetensors")
    words = ["Él", "habló", "allí"]
    decomposed = [unicodedata.normalize("NFD", word) for word in words]
    assert loaded.tag(decomposed) == [(word, tag) for word, (_, tag) in zip(decomposed, loaded.tag(words), strict=True)]


def test_a_saved_model_scores_as_it_did_in_its_run(cli, model, sample_run):
    scores = json.loads(cli("evaluate", model, SAMPLE / "treebanks/nld-dev.conllu", "--json").out)
    in_run = json.loads((sample_run / "metrics.json").read_text())["rounds"]["k-SRC"]["languages"]["nld"]
    assert scores == {key: in_run[key] for key in scores}
    assert "unknown accuracy" in cli("evaluate", model, SAMPLE / "treebanks/nld-dev.conllu").out


def test_scores():
    scores = score_tags(torch.tensor([0, 1, 1, 1, 0]), tagged("a/X b/X c/Y c/Y d/_"), {"a": 0, "b": 1, "d": 2})
    assert [scores[key] for key in ("tokens", "accuracy", "unknown_rate", "known_accuracy", "unknown_accuracy")] == [
        4,
        75,
        50,
        50,
        100,
    ]
    assert scores["tags"]["Y"] == {"precision": 66.667, "recall": 100, "f1": 80, "tokens": 2}
    assert scores["confusions"] == [{"gold": "X", "predicted": "Y", "tokens": 1}]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda content: b"", "damaged"),
        (lambda content: content[: len(content) // 2], "damaged"),
        (lambda content: content[:-3000] + bytes([content[-3000] ^ 1]) + content[-2999:], "damaged"),
        (lambda content: safetensors.torch.save({"weight": torch.ones(2)}), "not a bibletensor model"),
        (lambda content: encode(model_format=99), "Upgrade"),
    ],
)
def test_a_bad_model_file_is_explained(cli, model, damage, message):
    Path("bad.safetensors").write_bytes(damage(model.read_bytes()))
    assert message in cli("tag", "bad.safetensors", SAMPLE / "README.md", status=1).err


def test_a_model_of_the_first_format_is_saved_in_the_present_one():
    old = bibletensor.load(Path(__file__).parent / "stored/tnt-1.safetensors")
    replace(old, estimate=70.0, estimate_range=(62.5, 75.0)).save("new.safetensors")
    new = bibletensor.load("new.safetensors")
    assert Records(Path("new.safetensors").read_bytes(), new.device).plain["model_format"] == 3
    assert (old.estimate_range, new.estimate_range) == (None, (62.5, 75.0))
    assert new.tag(STORY) == old.tag(STORY)
    assert new.tag(["۾", "၏"]) == [("۾", "SYM"), ("၏", "PUNCT")]
    assert [token.confidence for token in new.annotate("de man")[0]] == [None, None]


def test_an_empty_token_changes_nothing_around_it(model):
    loaded = bibletensor.load(model)
    words = ["de", "man", "zag", "vreemdelingen"]
    with_blanks = ["", "de", "man", " ", "", "zag", "vreemdelingen"]
    assert [pair for pair in loaded.tag(with_blanks) if pair[0].strip()] == loaded.tag(words)
    assert loaded.tag([[""], []]) == [[("", "X")], []]
    probabilities = loaded.probabilities(Text.from_sentences([with_blanks]))
    assert torch.equal(probabilities[[1, 2, 5, 6]], loaded.probabilities(Text.from_sentences([words])))


def test_tokens_have_their_places_spacing_and_confidence(model):
    loaded = bibletensor.load(model)
    sentences = loaded.annotate(STORY)
    assert [[(token.text, token.tag) for token in sentence] for sentence in sentences] == loaded.tag(STORY)
    assert [len(sentence) for sentence in sentences] == [5, 5]
    tokens = [token for sentence in sentences for token in sentence]
    assert all(STORY[token.start : token.end] == token.text and 0 < token.confidence <= 1 for token in tokens)
    assert [token.text for token in tokens if not token.space_after] == ["zee", "donker", "."]
    assert json.loads(json.dumps(tokens[0]._asdict()))["start"] == 2
    assert loaded.annotate(" ") == []


def test_the_spacy_component_tags_a_doc_and_is_saved_with_its_pipeline(model):
    spacy = pytest.importorskip("spacy")
    import bibletensor.spacy_component  # Only an installed package has the entry point.

    shutil.copy(model, "moved.safetensors")
    nlp = spacy.blank("xx")
    nlp.add_pipe("bibletensor", config={"model": "moved.safetensors"})
    nlp.to_disk("pipeline")
    Path("moved.safetensors").unlink()
    expected = [token for sentence in bibletensor.load(model).annotate(STORY) for token in sentence]
    assert not hasattr(nlp.get_pipe("bibletensor"), "model")  # spaCy would read it before the saved copy is open.
    for doc in (nlp(STORY), *spacy.load("pipeline").pipe([STORY, STORY])):
        words = [token for token in doc if token.pos_ != "SPACE"]
        assert [(word.idx, word.pos_, word.tag_) for word in words] == [(t.start, t.tag, t.tag) for t in expected]
        assert [word._.tag_confidence for word in words] == pytest.approx([t.confidence for t in expected], abs=1e-4)


def official_scores(gold, predicted):
    sides = [udeval.load_conllu(io.StringIO(side), "file", {}) for side in (gold, predicted)]
    scores = udeval.evaluate(*sides)
    return {f"{name.lower()}_f1": 100 * scores[name].f1 for name in ("Sentences", "Tokens", "Words", "UPOS")}


def divide_at_random(text, generator):
    """Cut a text into sentences, tokens and words anywhere, and tag them at random."""
    sentences = []
    while text:
        forms = []
        for _ in range(generator.randint(1, 6)):
            length = generator.randint(1, 3)
            forms += [text[:length]] if text else []
            text = text[length:]
        words = {form: generator.choice([[form], [form], ["a", form], list(form), [form, "b"]]) for form in forms}
        sentences.append(new_sentence("1", forms, [True] * len(forms), words.get))
        add_flat_tree(sentences[-1])
        for word in sentences[-1].words:
            word[UPOS] = generator.choice(["NOUN", "VERB"])
    return sentences


def test_raw_scores_are_the_official_scorers_for_any_division():
    generator = random.Random(0)
    for _ in range(200):
        text = "".join(generator.choices("ab", k=30))
        sides = [divide_at_random(text, generator) for _ in range(2)]
        divisions = [Segmentation.of(sentence.tokens() for sentence in side) for side in sides]
        tags = [[word[UPOS] for sentence in side for word in sentence.words] for side in sides]
        official = official_scores(*("".join(map(str, side)) for side in sides))
        assert score_segmentation(*divisions, *tags, also_12_tags=False) == pytest.approx(official, abs=1e-3)


def test_evaluate_raw_agrees_with_the_official_scorer_on_what_tag_writes(cli, model):
    words = {"int": ["in", "het"]}
    gold = [
        new_sentence("1", ["De", "man", "zat", "int", "huis"], [True] * 5, lambda form: words.get(form, [form])),
        new_sentence("2", ["Hij", "at", "zee", "-", "vis", "."], [True, True, False, False, False, True]),
        new_sentence("3", ["God", "zag", "het."], [True] * 3),
    ]
    written_tags = "DET NOUN VERB ADP DET NOUN PRON VERB NOUN PUNCT NOUN PUNCT PROPN VERB PRON"
    tags = iter(written_tags.split())
    for sentence in gold:
        add_flat_tree(sentence)
        for word in sentence.words:
            word[UPOS] = next(tags)
    Path("gold.conllu").write_text("".join(map(str, gold)))
    Path("raw.txt").write_text(" ".join(sentence.text for sentence in gold))
    official = official_scores(Path("gold.conllu").read_text(), cli("tag", model, "raw.txt", "--heads").out)
    scores = json.loads(cli("evaluate", model, "gold.conllu", "--raw", "--json").out)
    assert {key: scores[key] for key in official} == pytest.approx(official, abs=1e-3)
    assert scores["sentences_f1"] == 40
    Path("gold.tsv").write_text("de\tDET\n")
    assert "has no raw text" in cli("evaluate", model, "gold.tsv", "--raw", status=1).err


def test_no_file_is_replaced_unasked(cli, model):
    Path("words.tsv").write_text("zee\tNOUN\n")
    for command, option, name in (("tag", "--out", "a"), ("evaluate", "--out", "b"), ("evaluate", "--plot", "c.svg")):
        Path(name).write_text("mine")
        assert "--overwrite" in cli(command, model, "words.tsv", option, name, status=1).err
        assert Path(name).read_text() == "mine"
        cli(command, model, "words.tsv", option, name, "--overwrite")
        assert "mine" not in Path(name).read_text().split()


def test_a_dictionary_counts_in_the_models_language_only(model):
    entries = [{"word": "zee", "pos": "noun", "lang_code": "nl"}, {"word": "zee", "pos": "verb", "lang_code": "en"}]
    Path("all.jsonl").write_text("\n".join(map(json.dumps, entries)))
    assert bibletensor.evaluate_dictionary(bibletensor.load(model), "all.jsonl")["identical"] == 100


def test_a_piped_bible_is_tagged_by_verse(cli, model, monkeypatch):
    usfm = "\\id MRK\n\\c 1\n\\v 1 Één man. Hij at.\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(usfm.encode("cp1252"))))
    out = cli("tag", model, "--encoding", "cp1252").out
    assert out.startswith("# sent_id = MRK_1:1\n# text = Één man. Hij at.\n")


def test_each_line_of_a_pipe_is_answered_and_a_closed_pipe_ends_tagging_quietly(model):
    command = [sys.executable, "-m", "bibletensor", "tag", model]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, bufsize=0) as process:
        watchdog = threading.Timer(120, process.kill)  # Without an answer, the test would wait for ever.
        watchdog.start()
        answers = []
        for line in (b"De man sliep.\n", b"hij at\n"):
            process.stdin.write(line)
            answers.append(list(takewhile(bytes.strip, process.stdout))[1:2])
        process.stdout.close()
        process.stdin.write(b"De man sliep.\n")
        status = process.wait()
        watchdog.cancel()
        assert answers == [[b"# text = De man sliep.\n"], [b"# text = hij at\n"]]
        assert (process.stderr.read(), status) == (b"", 0)


def test_help_comes_without_torch():
    code = "import sys, atexit; atexit.register(lambda: print('torch' in sys.modules)); import bibletensor.__main__"
    out = subprocess.run(
        [sys.executable, "-c", code, "train", "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert "data.bibles" in out
    assert out.endswith("False\n")
