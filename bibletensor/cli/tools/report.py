"""`bibletensor report`."""

from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    report = commands.add_parser(
        "report",
        help="write an HTML page about a run",
        description="Write one self-contained page: scores, curves, data problems, and the votes behind sample verses.",
    )
    report.add_argument("run", type=Path, help="the out folder of train or bhmm")
    report.add_argument("--out", type=Path, metavar="FILE", help="default: report.html in that folder")

    report.set_defaults(action=run_report)


def run_report(options: Namespace) -> None:
    """Do what the arguments ask."""

    from bibletensor.reporting.page import write_report

    print(f"The report is {write_report(options.run, options.out)}")
