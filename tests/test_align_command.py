"""`bibletensor align`, its files, and the aligner that it keeps."""

from pathlib import Path

import pytest
from bitexts import translated_bitext

import bibletensor
from bibletensor.evaluation.alignment import alignment_error, read_gold_links
from bibletensor.runtime.records import encode

BITEXT = "the dog ||| de hond\nthe café ||| de café\n\n ||| leeg\nempty |||\nA dog ||| een hond\na café ||| een café\n"
LINKS = "0-0 1-1\n0-0 1-1\n\n\n\n0-0 1-1\n0-0 1-1\n"


@pytest.fixture
def bitext():
    path = Path("in.txt")
    path.write_text(BITEXT, encoding="utf-8")
    return path


@pytest.mark.parametrize("links", ["posterior", "forward", "reverse", "intersect", "grow-diag-final-and"])
def test_a_line_is_written_for_each_line(cli, bitext, links):
    assert cli("align", bitext, "--links", links).out == LINKS


@pytest.mark.parametrize("options", [[], ["--model", "ibm2"]])
def test_a_bitext_with_no_pair_of_sentences_gets_empty_lines(cli, options):
    Path("in.txt").write_text("a |||\n||| b\n")
    assert cli("align", "in.txt", *options).out == "\n\n"


@pytest.mark.parametrize("links", ["forward", "reverse"])
def test_links_are_source_then_target_in_either_direction(links):
    sources = [["a"], ["b"], ["c", "a", "b"]] * 9
    targets = [["x"], ["y"], ["x", "y"]] * 9
    assert (2, 1) in bibletensor.align(sources, targets, links)[2]


@pytest.mark.parametrize(
    "content",
    [
        BITEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        BITEXT.encode("utf-16"),
        BITEXT.replace(" ||| ", "\t|||\t").rstrip().encode(),
        BITEXT.replace("é", "e\u0301", 1).encode(),
    ],
    ids=["windows", "utf-16", "tabs", "decomposed"],
)
def test_a_bitext_gives_the_same_links_however_it_was_saved(cli, content):
    Path("in.txt").write_bytes(content)
    assert cli("align", "in.txt").out == LINKS


def test_an_encoding_without_a_mark_must_be_named(cli):
    Path("in.txt").write_text(BITEXT, encoding="cp1252")
    message = cli("align", "in.txt", status=1).err
    assert "line 2" in message
    assert "--encoding" in message
    assert cli("align", "in.txt", "--encoding", "windows-1252").out == LINKS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a ||| b\nc d\n", "in.txt, line 2: found 0"),
        ("a ||| b ||| c\n", "in.txt, line 1: found 2"),
        ("", "empty"),
        ("a " * 4097 + "||| b", "limit"),
    ],
    ids=["no separator", "two separators", "empty", "long"],
)
def test_a_bad_bitext_is_explained(cli, content, message):
    Path("in.txt").write_text(content)
    assert message in cli("align", "in.txt", status=1).err


def test_out_is_written_and_replaced_only_on_request(cli, bitext):
    assert cli("align", bitext, "--out", "links.txt").out == ""
    assert Path("links.txt").read_text() == LINKS
    Path("links.txt").write_text("mine")
    assert "--overwrite" in cli("align", bitext, "--out", "links.txt", "--save", "model", status=1).err
    assert Path("links.txt").read_text() == "mine"
    assert not Path("model").exists()
    cli("align", bitext, "--out", "links.txt", "--overwrite")
    assert Path("links.txt").read_text() == LINKS


@pytest.mark.parametrize("options", ["--out in.txt", "--save ./in.txt", "--save same --out same"])
def test_no_file_has_two_roles(cli, bitext, options):
    assert "given both" in cli("align", bitext, *options.split(), "--overwrite", status=1).err
    assert bitext.read_text(encoding="utf-8") == BITEXT


@pytest.mark.parametrize("options", ["", "--model ibm2", "--model ibm2 --iterations 1 --keep-case"])
def test_a_saved_aligner_gives_the_same_links_and_aligns_new_text(cli, options):
    sources, targets = translated_bitext(0, 200)
    lines = [f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in zip(sources, targets, strict=True)]
    Path("all.txt").write_text("".join(lines))
    links = cli("align", "all.txt", *options.split()).out
    assert cli("align", "all.txt", *options.split(), "--save", "model").out == links
    assert cli("align", "all.txt", "--load", "model").out == links

    Path("new.txt").write_text("".join([*lines[:6], "\n", "1 unseen 2 ||| 1 unknown 2\n"]))
    *seen, blank, new = cli("align", "new.txt", "--load", "model").out.splitlines()
    assert seen == links.splitlines()[:6]
    assert blank == ""
    assert {"0-0", "2-2"} <= set(new.split())


@pytest.mark.parametrize(
    "content",
    [b"text", encode(model_format=1), encode(aligner_format=1, kind="hmm", trained={})],
    ids=["text", "model", "hollow"],
)
def test_a_file_that_is_no_aligner_is_refused(cli, bitext, content):
    Path("model").write_bytes(content)
    assert "not a bibletensor aligner" in cli("align", bitext, "--load", "model", status=1).err


def test_alignment_error_counts_sure_and_possible_links():
    Path("gold.txt").write_text("0-0 1-1 2?1\n")
    found = [[(0, 0), (2, 1), (2, 2)], [(5, 5)]]  # The second line has no gold links, and is not scored.
    assert alignment_error(found, read_gold_links(Path("gold.txt"))) == pytest.approx(100 * (1 - (1 + 2) / (3 + 2)))
