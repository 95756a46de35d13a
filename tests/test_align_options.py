"""What `align` does besides writing links: other inputs, scores, tables, further training, pipes and parts."""

import json
import math
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from bitexts import as_texts, translated_bitext

import bibletensor
from bibletensor.alignment.aligner import align_texts
from bibletensor.alignment.trained import TrainedAligner
from bibletensor.formats.bitext import as_text
from bibletensor.formats.sentence_pairs import read_parts

STORED = Path(__file__).parent / "stored"
MODELS = pytest.mark.parametrize("model", ["hmm", "ibm2"])
SETTINGS = pytest.mark.parametrize("settings", [bibletensor.HmmSettings(), bibletensor.Ibm2Settings()])


def write(name, sources, targets, separator=" ||| "):
    pairs = zip(sources, targets, strict=True)
    Path(name).write_text("".join(f"{' '.join(source)}{separator}{' '.join(target)}\n" for source, target in pairs))


def lines(name):
    return Path(name).read_text().splitlines()


@pytest.fixture
def bitext():
    """Each word translates as itself, and the file is in.txt."""
    sources, targets = translated_bitext(0, 120)
    write("in.txt", sources, targets)
    return sources, targets


def share_right(output, sources, targets):
    links = [
        source[int(link.split("-")[0])] == target[int(link.split("-")[1])]
        for line, source, target in zip(output.splitlines(), sources, targets, strict=True)
        for link in line.split()
    ]
    return sum(links) / max(len(links), sum(map(len, targets)))


def test_two_files_and_tabs_give_the_same_links(cli, bitext):
    write("in.tsv", *bitext, separator="\t")
    for name, side, end in zip(("a.txt", "b.txt"), bitext, ("", "\n\n\n"), strict=True):
        Path(name).write_text("\n".join(map(" ".join, side)) + end)
    assert cli("align", "in.tsv").out == cli("align", "a.txt", "b.txt").out == cli("align", "in.txt").out


def test_two_files_of_unequal_length_are_refused(cli):
    Path("a.txt").write_text("a\n")
    Path("b.txt").write_text("x\ny\n")
    assert "b.txt, line 2: a.txt has no such line" in cli("align", "a.txt", "b.txt", "--skip-bad", status=1).err


def test_bad_lines_are_passed_over_only_on_request(cli):
    Path("in.txt").write_text("none\na ||| x\ntab\there\n" + "a " * 4097 + "||| x\na ||| x ||| y\na ||| x\n")
    assert "--skip-bad" in cli("align", "in.txt", status=1).err
    outcome = cli("align", "in.txt", "--skip-bad", "--quiet")
    assert outcome.out == "\n0-0\n\n\n\n0-0\n"
    *named, summary = outcome.err.splitlines()
    assert [line.split(":")[0][-1] for line in named] == list("1345")
    assert summary.endswith("4")


@MODELS
def test_one_run_writes_both_directions_and_shows_its_passes(cli, bitext, model):
    outcome = cli("align", "in.txt", "--model", model, "--forward", "forward", "--reverse", "reverse")
    assert outcome.err.count("log likelihood") == {"hmm": 4, "ibm2": 5}[model]
    for mode in ("forward", "reverse"):
        alone = cli("align", "in.txt", "--model", model, "--links", mode, "--quiet")
        assert (Path(mode).read_text(), "") == (alone.out, alone.err)


@pytest.mark.parametrize("option", ["--forward", "--reverse", "--scores", "--table"])
def test_no_output_replaces_a_file_unasked(cli, bitext, option):
    Path("mine").write_text("mine")
    assert "--overwrite" in cli("align", "in.txt", option, "mine", status=1).err
    assert "given both" in cli("align", "in.txt", option, "in.txt", "--overwrite", status=1).err
    assert lines("mine") == ["mine"]


@MODELS
def test_link_scores_are_the_posteriors(cli, bitext, model):
    output = cli("align", "in.txt", "--model", model, "--links", "forward", "--link-scores").out
    settings = {"hmm": bibletensor.HmmSettings, "ibm2": bibletensor.Ibm2Settings}[model]()
    alignment = align_texts(*as_texts(bitext), settings)
    first = alignment.forward.posteriors[: len(bitext[1][0])].tolist()
    for link in output.splitlines()[0].split():
        positions, score = link.split(":")
        posterior = first[int(positions.split("-")[1])]
        assert posterior - 0.001 < float(score) <= 1  # The other direction may be surer.
        assert model == "ibm2" or float(score) == pytest.approx(posterior, abs=0.001)


@SETTINGS
def test_the_sentences_scores_add_up_to_the_texts(settings, bitext):
    source, target = as_texts([[*side, []] for side in bitext])
    alignment = align_texts(source, target, settings)
    for scores, curve, text in zip(alignment.verse_scores, alignment.log_likelihood, (target, source), strict=True):
        assert math.isnan(scores[-1])
        assert float((scores * text.lengths).nansum() / len(text.tokens)) == pytest.approx(float(curve[-1]), abs=1e-4)


@MODELS
def test_a_pair_that_is_no_translation_scores_worst(cli, bitext, model):
    sources, targets = bitext
    write("in.txt", [*sources, ["3", "5", "7"], []], [*targets, ["11", "12", "13"], ["1"]])
    cli("align", "in.txt", "--model", model, "--scores", "scores")
    *scores, blank = lines("scores")
    totals = [sum(map(float, line.split("\t"))) for line in scores]
    assert blank == ""
    assert totals[-1] < sorted(totals)[5]


@MODELS
def test_the_table_lists_each_words_likeliest_translation_first(cli, bitext, model):
    cli("align", "in.txt", "--model", model, "--table", "table.tsv")
    header, *rows = (line.split("\t") for line in lines("table.tsv"))
    assert header == ["source", "target", "t(target|source)", "t(source|target)"]
    for word in "0123":
        own_rows = [row for row in rows if row[0] == word]
        assert own_rows[0][1] == word
        assert 0.7 < sum(float(row[2]) for row in own_rows) < 1.001


def test_the_error_rate_is_shown_against_gold_links(cli):
    Path("in.txt").write_text("the dog ||| de hond\nthe cat ||| de kat\na dog ||| een hond\n")
    Path("gold").write_text("0-0 1?1\n0-0 1-0\n")
    message = cli("align", "in.txt", "--gold", "gold", "--quiet").err
    assert message == "Alignment error rate 28.6%, precision 75.0%, recall 66.7%, on 2 lines\n"
    for content, problem in [("0-0\n0:1\n", "gold, line 2"), ("0-0\n" * 4, "more lines"), ("\n", "no sure link")]:
        Path("gold").write_text(content)
        assert problem in cli("align", "in.txt", "--gold", "gold", status=1).err


@MODELS
def test_training_goes_on_from_a_saved_model(cli, model):
    sources, _ = translated_bitext(1, 200)
    bitext = sources, [random.Random(number).sample(words, len(words)) for number, words in enumerate(sources)]
    write("in.txt", *bitext)
    # Only the saved model can tell that `new` is `neu`, since their places suggest otherwise.
    write("new.txt", [["new", "0", "1"]] * 9, [["0", "neu", "1"]] * 9)
    assert "0-1" not in cli("align", "new.txt", "--model", model).out
    cli("align", "in.txt", "--model", model, "--save", "first")
    assert cli("align", "new.txt", "--start-from", "first", "--save", "second").out == "0-1 1-0 2-2\n" * 9
    assert cli("align", "new.txt", "--load", "second").out == "0-1 1-0 2-2\n" * 9
    assert share_right(cli("align", "in.txt", "--load", "second").out, *bitext) > 0.5
    assert "--start-from" in cli("align", "new.txt", "--load", "first", "--save", "third", status=1).err


@MODELS
def test_training_goes_on_from_a_model_of_the_first_format(cli, model):
    expected = json.loads((STORED / "expected.json").read_text())
    name = f"aligner-{model}-1.safetensors"
    Path("in.txt").write_text(expected["bitext"])
    assert cli("align", "in.txt", "--start-from", STORED / name).out == expected["links"][name]


def test_new_words_take_known_stems_and_counts_add_up():
    first = bibletensor.Aligner.train([["walked"]] * 3, [["x"]] * 3)
    second = first.train_more([["walking"], ["talking"]], [["x"], ["y"]])
    source = second.trained.vocabularies.source
    assert dict(zip(source.words, source.counts[1:].tolist(), strict=False)) == {"walk": 4, "talk": 1}
    assert first.trained.vocabularies.source.words == ["walk"]


@MODELS
def test_a_text_over_the_budget_is_learned_in_parts_of_bounded_size(cli, model, monkeypatch):
    sources, targets = translated_bitext(0, 400)
    write("in.txt", sources, targets)
    sizes = []
    train = TrainedAligner.train

    def measured(source, target, settings, earlier, watch):
        sizes.append(int((source.lengths * target.lengths).sum()))
        return train(source, target, settings, earlier, watch)

    monkeypatch.setattr(TrainedAligner, "train", measured)
    output = cli("align", "in.txt", "--model", model, "--memory", 0.001, "--save", "model", "--scores", "scores").out
    assert len(sizes) > 2
    assert max(sizes) * 36 < 1e6
    assert share_right(output, sources, targets) > 0.93
    assert len(lines("scores")) == 400
    assert cli("align", "in.txt", "--load", "model").out == output


def test_a_model_over_the_budget_keeps_its_strongest_pairs(bitext):
    trained = bibletensor.Aligner.train(*bitext).trained
    kept = trained.strongest(10)
    best = trained.pair_parameters[0].topk(10)
    assert torch.equal(kept.pair_keys, trained.pair_keys[best.indices.sort().values])
    assert kept.pair_parameters[0, -1] == trained.pair_parameters[0, -1]


def test_parts_hold_every_line_once(bitext):
    parts = list(read_parts([Path("in.txt")], most_cells=2000))
    assert len(parts) > 3
    assert [sentence for part in parts for sentence in as_text(part.source, True).sentences()] == bitext[0]


def test_a_file_that_another_process_reads_gives_the_same_links_and_errors(cli, bitext, monkeypatch):
    expected = cli("align", "in.txt", "--memory", 0.0005)
    monkeypatch.setattr("bibletensor.commands.align.command.READ_AHEAD_BYTES", 0)
    assert cli("align", "in.txt", "--memory", 0.0005) == expected
    Path("in.txt").write_text("a ||| b\nc\n")
    assert "in.txt, line 2: found 0" in cli("align", "in.txt", status=1).err


def test_a_pipe_is_answered_line_by_line(cli, bitext):
    cli("align", "in.txt", "--save", "model")
    command = [sys.executable, "-m", "bibletensor", "align", "--load", "model", "--device", "cpu"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for question, answer in [("1 2 ||| 2 1", "0-1 1-0"), ("", ""), ("3 ||| 3", "0-0")]:
            print(question, file=process.stdin, flush=True)
            assert process.stdout.readline() == answer + "\n"
    assert process.returncode == 0


def test_a_new_aligner_has_one_word_for_a_capital_and_its_small_letter_and_a_stored_one_keeps_its_own(cli):
    Path("bitext").write_text("İki iki J\u030can ǰan ||| two\n" * 9)
    cli("align", "bitext", "--model", "ibm2", "--table", "table.tsv", "--save", "new")
    assert [line.split()[0] for line in Path("table.tsv").read_text().splitlines()[1:]] == ["iki", "ǰan"]
    assert bibletensor.Aligner.load("new").casing == "default"
    assert bibletensor.Aligner.load(Path(__file__).parent / "stored/aligner-hmm-2.safetensors").casing == "legacy"
