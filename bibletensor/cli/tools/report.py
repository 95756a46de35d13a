"""`bibletensor report`."""

from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_output


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    report = commands.add_parser(
        "report",
        help="write an HTML page about a run or a sweep",
        description="Write one self-contained page: how far to trust each tagger, what to do next, the problems "
        "in the files, and the votes behind sample verses. For a sweep, the page compares its jobs.",
    )
    report.add_argument("run", type=Path, help="the out folder of train or bhmm, or of a sweep of either")
    add_output(report, "default: report.html in that folder; an earlier report is renewed, unless it was edited")
    report.set_defaults(action=run_report)


def run_report(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.reporting.report import write_report

    print(f"The report is {write_report(options.run, options.out, options.overwrite)}")
