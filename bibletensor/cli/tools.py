"""The commands that work on files."""

import json
import sys
from argparse import Namespace

from bibletensor.alignment.settings import ALIGNERS
from bibletensor.corpus.references import format_reference
from bibletensor.formats.bibles import read_verses
from bibletensor.formats.bitext import format_pharaoh, read_bitext
from bibletensor.formats.versification import read_mapping, remap
from bibletensor.pipeline.tools import align, evaluate, evaluate_dictionary, tag_file
from bibletensor.reporting.tables import print_scores
from bibletensor.taggers.model import Model


def run_tag(options: Namespace) -> None:
    sys.stdout.writelines(tag_file(Model.load(options.model, options.device), options.file, options.format))


def run_evaluate(options: Namespace) -> None:
    model = Model.load(options.model, options.device)
    if options.text or options.plot or options.dictionary or ".jsonl" in options.gold.suffixes:
        scores = evaluate_dictionary(model, options.gold, options.text)
    else:
        scores = evaluate(model, options.gold)
    if options.plot:
        from bibletensor.reporting.paper import draw_relations

        draw_relations({model.language: scores}, options.plot)
    if options.json:
        print(json.dumps(scores, indent=1, ensure_ascii=False))
    else:
        print_scores(scores)


def run_align(options: Namespace) -> None:
    settings = ALIGNERS[options.model](**({} if options.iterations is None else {"iterations": options.iterations}))
    links = align(*read_bitext(options.bitext), options.links, settings, options.device, options.keep_case)
    sys.stdout.writelines(format_pharaoh(sentence) + "\n" for sentence in links)


def run_verses(options: Namespace) -> None:
    verses = remap(
        read_verses(options.bible), read_mapping([options.versification] if options.versification else []), {}
    )
    sys.stdout.writelines(f"{format_reference(place, spans)}\t{text}\n" for place, text, spans in verses)


TOOLS = {"verses": run_verses, "tag": run_tag, "evaluate": run_evaluate, "align": run_align}
