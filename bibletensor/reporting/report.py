"""`bibletensor report`: a run as one HTML page."""

import hashlib
import json
import re
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from bibletensor.corpus.problems import SHOWN_REFERENCES
from bibletensor.errors import UserError
from bibletensor.evaluation.scores import Scores
from bibletensor.formats.outputs import require_ending
from bibletensor.pipeline.run_folder import CONFIG, METRICS, Metrics, model_path, read_metrics, samples_path
from bibletensor.reporting.pages import render
from bibletensor.reporting.plots import inline_svg, training_plots
from bibletensor.reporting.sweeps import Job, jobs_table, languages_table, read_jobs
from bibletensor.reporting.tables import format_cell, run_table
from bibletensor.reporting.verdicts import HEADLINES, UNJUDGED, Verdict, judge, language_title, next_steps
from bibletensor.runtime.files import read_bytes, read_start, write_atomically
from bibletensor.runtime.manifest import Manifest
from bibletensor.runtime.summaries import free_place

MOST_VERDICTS = 5  # With more taggers than this, the page opens with an overview.
MOST_MEGABYTES = 256

_GENERATOR = '<meta name="generator" content="bibletensor">'
_CHECKSUM = re.compile(rb'<meta name="checksum" content="(\w*)">')
_NO_CHECKSUM = b'<meta name="checksum" content="">'


class TaggerReport(NamedTuple):
    """What the page says of one tagger."""

    name: str
    title: str
    scores: Scores
    verdict: Verdict
    samples: list[dict[str, Any]]  # These are verses with their links and votes, as pipeline/samples.py stores them.


class VerseLayout(NamedTuple):
    """How a verse's words share the width of the diagram."""

    direction: str
    widths: list[int]  # Only their proportions count.
    centres: list[float]  # These are percentages from the left.


def write_report(run: Path, out: Path | None = None, overwrite: bool = False) -> Path:
    """Write the report of a run or a sweep, and return its path. Unless asked, replace only an unedited report."""
    require_ending(out, (".html", ".htm"), may_gzip=False)
    jobs = [] if (run / METRICS).exists() else read_jobs(run)
    metrics = {} if jobs else read_metrics(run)
    out = out or run / "report.html"
    if out.is_file() and not overwrite:
        if _is_report(out) and not _CHECKSUM.search(read_start(out)):
            out = free_place(out, _is_unedited_report)  # Nothing shows whether a report of version 0.2.0 was edited.
        elif not _is_unedited_report(out):
            raise UserError(
                f"{out} is not a report, or has been edited. Choose another file with --out, or add --overwrite."
            )
    page = (_render_sweep(run, jobs) if jobs else _render_report(run, metrics)).encode(errors="replace")
    checksum = hashlib.sha256(page).hexdigest()
    write_atomically(out, page.replace(_NO_CHECKSUM, f'<meta name="checksum" content="{checksum}">'.encode(), 1))
    manifest = Manifest(run)
    if out.parent == run and manifest.exists():
        manifest.adopt([out])  # A run that replaces this one then removes the report too.
    return out


def _is_report(path: Path) -> bool:
    return path.is_file() and _GENERATOR.encode() in read_start(path)


def _is_unedited_report(path: Path) -> bool:
    """Check a page against the checksum in it."""
    if not _is_report(path):
        return False
    page = read_bytes(path, MOST_MEGABYTES)
    stated = _CHECKSUM.search(page)
    if not stated:
        return False
    return stated[1].decode() == hashlib.sha256(page.replace(stated[0], _NO_CHECKSUM, 1)).hexdigest()


def _render_sweep(sweep: Path, jobs: Sequence[Job]) -> str:
    return render(
        "sweep.html",
        mark=_GENERATOR + _NO_CHECKSUM.decode(),
        name=sweep.resolve().name,
        jobs=jobs_table(jobs),
        languages=languages_table(jobs),
        format_cell=format_cell,
    )


def _render_report(run: Path, metrics: Metrics) -> str:
    taggers = _taggers(run, metrics)
    bibles = metrics.get("data", {})
    steps = []
    if taggers:
        # The example is a language without a treebank, if there is one.
        name = min(taggers, key=lambda tagger: tagger.name in metrics.get("supervised", {})).name
        steps = next_steps(run, name, model_path(run, name), has_bible=name in bibles)
    has_faulty_bible = any(bible.get("problems") or bible.get("skipped") for bible in bibles.values())
    return render(
        "report.html",
        mark=_GENERATOR + _NO_CHECKSUM.decode(),
        name=run.resolve().name,
        metrics=metrics,
        is_sample=bool(bibles) and _is_sample(run),
        taggers=taggers,
        trained={tagger.name for tagger in taggers},
        overview=_overview(taggers) if len(taggers) > MOST_VERDICTS else None,
        steps=steps,
        has_problems=has_faulty_bible or metrics.get("failures") or metrics.get("passed_over"),
        table=run_table(metrics) if metrics.get("rounds") else None,
        plots=list(map(inline_svg, training_plots(run / "tensorboard"))),
        shown_references=SHOWN_REFERENCES,
        format_cell=format_cell,
        language_title=language_title,
        lay_out=lay_out,
        shorten=lambda path: Path(*Path(path).parts[-2:]),  # A report is passed on, and should not show a home folder.
    )


def _is_sample(run: Path) -> bool:
    """Say whether a run was given no Bibles of the user's."""
    try:
        return yaml.safe_load(read_bytes(run / CONFIG, 1))["data"]["bibles"] is None
    except (UserError, yaml.YAMLError, KeyError, TypeError):
        return False


def _taggers(run: Path, metrics: Metrics) -> list[TaggerReport]:
    """Gather each tagger of the last round, or the one of a `bhmm` run."""
    if not metrics.get("rounds"):
        is_bhmm = "tags_per_token" in metrics
        return [TaggerReport("bhmm", "The tagger", metrics, judge(metrics), [])] if is_bhmm else []
    languages = list(metrics["rounds"].values())[-1]["languages"]
    return [
        TaggerReport(name, language_title(name), scores, judge(scores), _read_samples(run, name))
        for name, scores in sorted(languages.items())
    ]


def _read_samples(run: Path, name: str) -> list[dict[str, Any]]:
    path = samples_path(run, name)
    try:
        return json.loads(read_bytes(path, MOST_MEGABYTES)) if path.exists() else []
    except ValueError:
        raise UserError(f"{path} is damaged. Delete it, and the report will leave those verses out.") from None


def _overview(taggers: Sequence[TaggerReport]) -> dict[str, list[TaggerReport]]:
    """Group taggers by their headlines, the best first."""
    groups: dict[str, list[TaggerReport]] = {headline: [] for headline in (*HEADLINES.values(), UNJUDGED)}
    for tagger in taggers:
        groups[tagger.verdict.headline].append(tagger)
    return {headline: group for headline, group in groups.items() if group}


def lay_out(words: Sequence[str], tags: Sequence[str], row_direction: str) -> VerseLayout:
    """Share out a row's width by the words' lengths. The browser widens the row until every word fits its share."""
    widths = [max(len(word), len(tag)) + 1 for word, tag in zip(words, tags, strict=True)]
    centres = [100 * (end - width / 2) / sum(widths) for width, end in zip(widths, accumulate(widths), strict=True)]
    if row_direction == "rtl":
        centres = [100 - centre for centre in centres]
    return VerseLayout(row_direction, widths, [round(centre, 2) for centre in centres])
