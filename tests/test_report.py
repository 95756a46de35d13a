"""The report, the terminal's table and the curves. The tests in a browser are skipped without `chromium`."""

import json
import os
import shutil
import subprocess
import threading
from itertools import pairwise
from pathlib import Path

import pytest
from lxml import html

from bibletensor.commands.export import export_interlinear
from bibletensor.errors import UserError
from bibletensor.formats.interlinear_page import format_page
from bibletensor.pipeline.run_folder import RUN_FORMAT, read_metrics
from bibletensor.reporting.events import EventFile
from bibletensor.reporting.tables import LEFT_OUT, run_table
from bibletensor.reporting.verdicts import judge, next_steps
from bibletensor.runtime.summaries import write_summary

OLD_RUN = Path(__file__).parent / "stored" / "run-1"
HEBREW = str.maketrans("abcdefghijklmnopqrstuvwxyz", "אבגדהוזחטיכלמנסעפצקרשתךםןף")
MARKUP = "</div></svg></table><img src=x onerror=alert(1)>{{7*7}}"
CHROMIUM_FLAGS = [
    *["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"],
    *["--disable-component-update", "--disable-sync", "--allow-file-access-from-files", "--dump-dom"],
    "--virtual-time-budget=5000",
]
MEASURE = """
<iframe width=1200 src="run/report.html"></iframe><iframe width=1200 src="interlinear.html"></iframe>
<script>onload = () => {
  const [report, interlinear] = [...document.querySelectorAll("iframe")].map((frame) => frame.contentDocument);
  const spans = (parent, selector) => [...parent.querySelectorAll(selector)].map((node) => {
    const box = node.getBoundingClientRect();
    return [box.left, box.right];
  });
  const diagrams = [...report.querySelectorAll(".diagram")].map((diagram) => {
    const links = diagram.querySelector("svg");
    return {
      words: spans(diagram, ".verse.target span"),
      ends: [...links.children].map((line) => links.getBoundingClientRect().left + line.x1.baseVal.value),
    };
  });
  document.body.textContent = JSON.stringify({
    diagrams,
    columns: spans(report.querySelector(".votes tr"), "th"),
    interlinear: spans(interlinear, ".form"),
    images: report.images.length + interlinear.images.length,
    texts: [report.body.textContent, interlinear.body.textContent],
  });
};</script>
"""


def edit_json(path, edit):
    content = json.loads(Path(path).read_text(encoding="utf-8"))
    edit(content)
    Path(path).write_text(json.dumps(content))


def report_of(cli, run="run"):
    cli("report", run, "--out", "page.html")
    return html.fromstring(Path("page.html").read_bytes())


def text_of(element):
    return " ".join(element.text_content().split())


@pytest.fixture
def run():
    """A copy of a run of version 0.2.0, which a test may change."""
    return Path(shutil.copytree(OLD_RUN, "run"))


def test_the_page_opens_with_a_verdict_and_needs_no_other_file(cli, sample_run):
    page = report_of(cli, sample_run)
    opening = text_of(page.body).partition("Problems in the files")[0]
    assert all(part in opening for part in ("built-in sample", "Dutch (nld)", "bibletensor review"))
    assert "k-SRC" not in page.text_content()
    assert all(link.startswith("#") for _, _, link, _ in page.iterlinks())
    assert not page.xpath("//script")


def test_an_old_run_gives_a_whole_report_with_labelled_plots(cli, run):
    page = report_of(cli)
    assert "about 95 of every 100 words" in text_of(page.get_element_by_id("verdicts"))
    assert "GEN 1:27" in text_of(page.get_element_by_id("language-nld"))
    labels = [{text.text for text in plot.iter("text")} for plot in page.get_element_by_id("plots")]
    assert any({"pass of the aligner", "log likelihood", "mean", "lowest", "highest"} <= plot for plot in labels)


def test_the_legend_explains_just_the_columns_that_are_there(cli, run):
    page = report_of(cli)
    titles = [title.text for title in page.get_element_by_id("languages").iter("th")]
    assert titles == ["language", "verses", "voted %", "agreed %", "unknown %", "accuracy", "on 12 tags", "estimate"]
    assert [term.text for term in page.get_element_by_id("legend").iter("dt")] == titles[1:]


def test_two_rounds_are_told_apart_in_the_table():
    metrics = read_metrics(OLD_RUN)
    metrics["rounds"]["n-1-SRC"] = metrics["rounds"]["k-SRC"]
    assert {"round 1 (k-SRC)", "round 2 (n-1-SRC)"} <= set(run_table(metrics).header)


def test_problems_are_shown_by_file_and_verse_with_all_that_was_left_out(cli, run):
    references = [f"MRK 1:{verse}" for verse in range(1, 30)]

    def add_problems(metrics):
        metrics["format"] = RUN_FORMAT
        metrics["data"]["nld"]["problems"] = [{"reason": "empty verses", "file": "nld.txt", "references": references}]
        metrics["data"]["nld"]["named_by"] = "its project's settings"
        metrics["passed_over"] = [{"file": "spare.usfm", "reason": "a second copy of MRK"}]
        metrics["failures"] = {"fra": ["fra.txt has no verse references."]}
        metrics["rounds"]["k-SRC"]["languages"]["nld"] |= {"estimate_range": [61.2, 77.8], LEFT_OUT: 7}

    edit_json("run/metrics.json", add_problems)
    page = report_of(cli)
    problems = text_of(page.get_element_by_id("problems"))
    expected = ["nld.txt: empty verses (29)", *references, "spare.usfm: a second copy of MRK", "fra failed: fra.txt"]
    assert all(part in problems for part in expected)
    assert "its project's settings" in text_of(page.get_element_by_id("bibles"))
    assert all(part in text_of(page.get_element_by_id("verdicts")) for part in ("61 to 78", "trained on (7)"))


@pytest.mark.parametrize(
    ("scores", "headline", "figure"),
    [
        ({"estimate": 55.0, "estimate_range": [48.0, 62.0]}, "rough", "48-62% by estimate"),
        ({"estimate": 55.0, "accuracy": 84.2, "tokens": 900}, "good, but", "84%"),
        ({"estimate": 55.0, "accuracy": 100.0, "tokens": 20}, "rough", "about 55% by estimate"),
        ({"accuracy": None, "tokens": 0}, "not judged", ""),
    ],
)
def test_a_verdict_rests_on_the_test_file_or_else_on_the_estimate(scores, headline, figure):
    assert judge(scores).headline.startswith(headline)
    assert judge(scores).figure == figure


@pytest.mark.parametrize(("folder", "quoted"), [("My run", '"My run"'), ("$(x); y", "'$(x); y'"), ("-x", "./-x")])
def test_a_folders_name_stays_text_in_the_commands_shown(folder, quoted):
    steps = next_steps(Path(folder), "nld", Path("nld.safetensors"), has_bible=True)
    assert steps[0].commands == [f"bibletensor review {quoted} nld --out sheet.xlsx"]


def test_the_page_shows_each_stored_link_and_vote_under_its_word(cli, run):
    sample = {
        "reference": "GEN 1:1",
        "words": ["de", "zee", "ook"],
        "tags": ["DET", "NOUN", "ADV"],
        "votes": [{"DET": 1.0}, {"VERB": 0.25, "NOUN": 0.75}, {}],
        "voter_count": 2,
        "voters": [
            {"language": "eng", "words": ["sea", "the"], "tags": ["NOUN", "DET"], "links": [[0, 1, 0.5], [1, 0, 0.9]]},
            {"language": "deu", "words": ["sehe"], "tags": ["VERB"], "links": [[1, 0, 0.3]]},
        ],
    }
    Path("run/samples/nld.json").write_text(json.dumps([sample]))
    page = report_of(cli)
    assert [[text_of(cell) for cell in row] for row in page.find_class("votes")[0].iter("tr")] == [
        ["nld", "de", "zee", "ook"],
        ["eng", "the DET 0.50", "sea NOUN 0.90", ""],
        ["deu", "", "sehe VERB 0.30", ""],
        ["votes", "DET 100%", "NOUN 75%VERB 25%", ""],
        ["tagger", "DET", "NOUN", "ADV"],
    ]
    assert [line.get("class") for line in page.find_class("diagram")[0].iter("line")] == ["agrees", "agrees", "differs"]


def measure_in_browser(folder):
    Path("measure.html").write_text(MEASURE)
    flags = [*CHROMIUM_FLAGS, f"--user-data-dir={folder / 'profile'}"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    command = ["chromium", *flags, (folder / "measure.html").as_uri()]
    dump = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    return json.loads(html.fromstring(dump.stdout).body.text_content())


def stand_apart(spans):
    """Say whether spans go from left to right without touching."""
    return len(spans) > 3 and all(right <= left for (_, right), (left, _) in pairwise(spans))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_words_stand_apart_hebrew_runs_leftwards_and_text_stays_text(cli, run, tmp_path):
    def change_words(samples):
        samples[0]["words"] = [word.lower().translate(HEBREW) for word in samples[0]["words"]]
        samples[1]["words"][:3] = ["W" * 15, "﷽", "M" * 15]
        samples[2]["words"][0] = MARKUP

    edit_json("run/samples/nld.json", change_words)
    cli("report", "run")
    Path("heb.tsv").write_text("GEN 1:1\tבראשית ברא אלהים את\n", encoding="utf-8")
    Path("eng.tsv").write_text("GEN 1:1\tIn the beginning God created\n")
    interlinear = export_interlinear("heb.tsv", gloss="eng.tsv")
    marked_up = interlinear._replace(title=MARKUP, verses=[interlinear.verses[0]._replace(translation=MARKUP)])
    Path("interlinear.html").write_text("".join(format_page(marked_up)), encoding="utf-8")

    seen = measure_in_browser(tmp_path)
    hebrew, wide, _ = seen["diagrams"]
    assert all(stand_apart(spans[::-1]) for spans in (hebrew["words"], seen["columns"], seen["interlinear"]))
    assert stand_apart(wide["words"])
    samples = json.loads(Path("run/samples/nld.json").read_text())
    for sample, diagram in zip(samples, seen["diagrams"], strict=True):
        middles = [sum(diagram["words"][position]) / 2 for position, _, _ in sample["voters"][0]["links"]]
        assert diagram["ends"] == pytest.approx(middles, abs=2)
    assert all(MARKUP in text for text in seen["texts"])
    assert seen["images"] == 0


def test_a_bhmm_run_has_a_report_too(cli, data):
    cli("bhmm", "labelled=treebanks/eng-train.conllu", "text=treebanks/eng-dev.conllu", "sweeps=30", "out=run")
    text = text_of(report_of(cli))
    assert all(part in text for part in ("words of its test file right", "By tag", "sampler: log joint"))


def test_only_an_unedited_report_is_replaced_unasked(cli, run):
    shutil.rmtree("run/tensorboard")
    cli("report", "run")
    cli("report", "run")
    report = Path("run/report.html")
    for content in (report.read_bytes().replace(b"</h1>", b"</h1>My notes"), b"mine"):
        report.write_bytes(content)
        assert "--overwrite" in cli("report", "run", status=1).err
        assert report.read_bytes() == content
    cli("report", "run", "--overwrite")
    assert b"Dutch" in report.read_bytes()
    assert "not a bibletensor run" in cli("report", ".", status=1).err


def test_a_report_with_no_checksum_is_kept_beside_the_new_one(cli, run):
    shutil.rmtree("run/tensorboard")
    earlier = '<html><head><meta name="generator" content="bibletensor"></head><body>My notes</body></html>'
    Path("run/report.html").write_text(earlier)
    for _ in range(2):
        assert "report-2.html" in cli("report", "run").out
    assert Path("run/report.html").read_text() == earlier
    assert b"Dutch" in Path("run/report-2.html").read_bytes()
    assert not Path("run/report-3.html").exists()


def test_a_summary_never_destroys_a_file_of_its_name():
    Path("table1.md").write_text("mine")
    for content in ("first", "second"):
        write_summary(Path("table1.md"), content)
    assert {path.name: path.read_text() for path in Path().glob("*.md")} == {
        "table1.md": "mine",
        "table1-2.md": "second",
    }


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_disk_too_full_for_the_curves_gives_a_message_and_no_thread_fails():
    threads = set(threading.enumerate())
    events = EventFile(Path("tensorboard"))
    events.path.unlink()
    events.path.symlink_to("/dev/full")
    with pytest.raises(UserError, match="tensorboard: No space left"):
        events.add_scalar("loss", 1.0, step=1)
    assert set(threading.enumerate()) <= threads
