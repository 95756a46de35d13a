"""The commands that work on files."""

import json
import sys
from argparse import Namespace
from itertools import chain

from bibletensor.alignment.settings import ALIGNERS
from bibletensor.corpus.references import format_reference
from bibletensor.devices import resolve_device
from bibletensor.errors import UserError
from bibletensor.formats.bibles import read_verses
from bibletensor.formats.bitext import format_pharaoh, read_bitext
from bibletensor.formats.versification import read_mapping, remap
from bibletensor.pipeline.bitexts import Aligner, align, link_mode
from bibletensor.pipeline.cache import STAGE_VERSIONS, cache_folder, clear, stored_files
from bibletensor.pipeline.collections import COLLECTIONS
from bibletensor.pipeline.downloads import download_all
from bibletensor.pipeline.exports import StoredRun
from bibletensor.pipeline.tools import evaluate, evaluate_dictionary, tag_file
from bibletensor.reporting.tables import print_scores, print_table
from bibletensor.taggers.model import Model


def run_tag(options: Namespace) -> None:
    model = Model.load(options.model, options.device)
    sys.stdout.writelines(tag_file(model, options.file, options.format, options.confidence))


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
    settings = ALIGNERS[options.model or "hmm"](
        **({} if options.iterations is None else {"iterations": options.iterations})
    )
    link_mode(options.links, settings)
    if options.load and (options.model or options.iterations or options.keep_case):
        raise UserError("A model that is loaded keeps its settings. Leave out --model, --iterations and --keep-case.")
    if options.save and options.save.exists() and not options.overwrite:
        raise UserError(f"{options.save} exists. Choose another file, or add --overwrite.")
    bitext = read_bitext(options.bitext)
    if options.load:
        links = Aligner.load(options.load, options.device).align(*bitext, options.links)
    elif options.save:
        aligner = Aligner.train(*bitext, settings, options.device, options.keep_case)
        aligner.save(options.save)
        links = aligner.align(*bitext, options.links)
    else:
        links = align(*bitext, options.links, settings, options.device, options.keep_case)
    sys.stdout.writelines(format_pharaoh(sentence) + "\n" for sentence in links)


def run_verses(options: Namespace) -> None:
    verses = remap(
        read_verses(options.bible), read_mapping([options.versification] if options.versification else []), {}
    )
    sys.stdout.writelines(f"{format_reference(place, spans)}\t{text}\n" for place, text, spans in verses)


def run_export(options: Namespace) -> None:
    is_pair = options.what in ("words", "links", "bitext")
    if is_pair != (options.other is not None):
        raise UserError(f"export {options.what} takes {'two languages' if is_pair else 'one language'}.")
    export = getattr(StoredRun(options.run, resolve_device(options.device)), options.what)
    sys.stdout.writelines(export(options.language, *[options.other] * is_pair))


def run_report(options: Namespace) -> None:
    from bibletensor.reporting.page import write_report

    print(f"The report is {write_report(options.run, options.out)}")


def run_fetch(options: Namespace) -> None:
    from bibletensor.reporting.monitor import LiveMonitor

    files = list(COLLECTIONS[options.collection](options.names, options.to / options.collection, options.mirror))
    done, problems = download_all(options.mirror, files, LiveMonitor())
    sys.stdout.writelines(f"{file.local}\t{file.licence}\n" for file in done)
    if problems:
        raise UserError("Not every file came:\n" + "\n".join(problems))


def run_cache(options: Namespace) -> None:
    folder, stages = cache_folder(options.folder), [options.only] if options.only else list(STAGE_VERSIONS)
    if stages[0] not in STAGE_VERSIONS:
        raise UserError(f"--only {options.only} is not known. Choose from: {', '.join(STAGE_VERSIONS)}.")
    if options.folder and not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the cache of a run.")
    sizes = {stage: list(stored_files(folder, stage).values()) for stage in stages}
    rows = {**sizes, "total": list(chain.from_iterable(sizes.values()))}
    print_table(["stage", "entries", "MB"], ([name, len(own), sum(own) / 1e6] for name, own in rows.items()))
    for stage in stages if options.clear else ():
        clear(folder, stage)
    print(f"These were removed from {folder}" if options.clear else f"The cache is {folder}")


TOOLS = {
    "cache": run_cache,
    "export": run_export,
    "report": run_report,
    "fetch": run_fetch,
    "verses": run_verses,
    "tag": run_tag,
    "evaluate": run_evaluate,
    "align": run_align,
}
