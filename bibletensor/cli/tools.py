"""The commands that work on files."""

import json
import sys
from argparse import Namespace

from bibletensor.alignment.settings import AlignerSettings
from bibletensor.formats.bitext import format_pharaoh, read_bitext
from bibletensor.pipeline.tools import align, evaluate, tag_file
from bibletensor.reporting.tables import print_scores
from bibletensor.taggers.model import Model


def run_tag(options: Namespace) -> None:
    sys.stdout.writelines(tag_file(Model.load(options.model, options.device), options.file, options.format))


def run_evaluate(options: Namespace) -> None:
    scores = evaluate(Model.load(options.model, options.device), options.gold)
    if options.json:
        print(json.dumps(scores, indent=1, ensure_ascii=False))
    else:
        print_scores(scores)


def run_align(options: Namespace) -> None:
    settings = AlignerSettings(iterations=options.iterations)
    links = align(*read_bitext(options.bitext), options.links, settings, options.device, options.keep_case)
    sys.stdout.writelines(format_pharaoh(sentence) + "\n" for sentence in links)


TOOLS = {"tag": run_tag, "evaluate": run_evaluate, "align": run_align}
