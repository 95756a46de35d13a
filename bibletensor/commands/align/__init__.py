"""The work behind `align`. `aligner` has the Python API, `run` the command's course, and `results` what it writes."""

from bibletensor.commands.align.aligner import Aligner, align

__all__ = ["Aligner", "align"]
