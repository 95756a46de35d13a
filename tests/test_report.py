"""The report, as Chromium lays it out. Those tests are skipped where `chromium` is not on the PATH."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from lxml import html

HEBREW = str.maketrans(dict(zip("abcdefghijklmnopqrstuvwxyz", "אבגדהוזחטיכלמנסעפצקרשתךםןף", strict=True)))
ATTACK = "</text></svg></table><img src=x onerror=alert(1)>{{7*7}}"
MEASURE = """
const frame = document.querySelector("iframe");
frame.onload = () => {
  const page = frame.contentDocument, lefts = (nodes) => [...nodes].map((node) => node.getBoundingClientRect().left);
  const of = (language) => {
    const part = page.getElementById("language-" + language);
    return [part.querySelector("svg").querySelectorAll(".word.own"), part.querySelector("tr").children].map(lefts);
  };
  document.body.textContent = JSON.stringify({
    heb: of("heb"), nld: of("nld"), images: page.images.length, text: page.body.textContent,
    plots: page.querySelectorAll("polyline").length, links: page.querySelectorAll("line").length,
  });
};
frame.src = "run/report.html";
"""


@pytest.fixture
def report(cli, data):
    Path("bibles/heb.txt").write_text(Path("bibles/ita.txt").read_text().lower().translate(HEBREW))
    Path("bibles/fra.txt").write_text("not a Bible")
    cli("train", *data, "languages=[heb,nld,fra]", "out=run", status=1)
    samples = json.loads(Path("run/samples/nld.json").read_text())
    samples[1]["words"][0] = samples[1]["voters"][0]["words"][0] = ATTACK
    Path("run/samples/nld.json").write_text(json.dumps(samples))
    cli("report", "run")
    return Path("run/report.html").read_text()


def test_the_page_is_whole_and_needs_no_other_file(report):
    page = html.fromstring(report)
    assert all(link.startswith("#") for _, _, link, _ in page.iterlinks())
    assert not page.xpath("//script")
    assert "fra.txt has no verse references" in page.get_element_by_id("problems").text_content()
    assert all(part in page.text_content() for part in ("estimate", "Commonest confusions", "log likelihood"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_in_a_browser_hebrew_runs_leftwards_and_text_stays_text(report, tmp_path):
    Path("measure.html").write_text(f"<iframe width=1200></iframe><script>{MEASURE}</script>")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
    flags += "disable-sync allow-file-access-from-files virtual-time-budget=5000 dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    dump = subprocess.run(
        [*command, (tmp_path / "measure.html").as_uri()], capture_output=True, text=True, check=True, timeout=120
    )
    seen = json.loads(html.fromstring(dump.stdout).body.text_content())
    assert all(len(lefts) > 5 and lefts == sorted(lefts, reverse=True) for lefts in seen["heb"])
    assert all(len(lefts) > 5 and lefts == sorted(lefts) for lefts in seen["nld"])
    assert ATTACK in seen["text"]
    assert seen["images"] == 0
    assert min(seen["plots"], seen["links"]) > 2


def test_the_votes_shown_are_those_of_the_links_shown(sample_run):
    for sample in json.loads((sample_run / "samples/nld.json").read_text()):
        for position, shares in enumerate(sample["votes"]):
            voted = {
                voter["tags"][other]
                for voter in sample["voters"]
                for own, other, _ in voter["links"]
                if own == position
            }
            assert set(shares) <= voted
            assert bool(shares) == bool(voted)


def test_a_bhmm_run_has_a_report_too(cli, data):
    cli("bhmm", "labelled=treebanks/eng-train.conllu", "text=treebanks/eng-dev.conllu", "sweeps=30", "out=run")
    cli("report", "run", "--out", "page.html")
    assert re.search(r"sampler: log joint.*By tag", Path("page.html").read_text(), re.DOTALL)


def test_only_a_report_is_replaced(cli, sample_run):
    for _ in range(2):
        cli("report", sample_run, "--out", "page.html")
    Path("page.html").write_text("mine")
    assert "is not a report" in cli("report", sample_run, "--out", "page.html", status=1).err
    assert "not a bibletensor run" in cli("report", ".", status=1).err
