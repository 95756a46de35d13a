"""`bibletensor export`."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from bibletensor.cli.gloss_options import (
    add_gloss_options,
    note_other_language,
    open_gloss_inputs,
    output_format,
    write_content,
)
from bibletensor.cli.options import Commands, add_tool, require_free, write_output
from bibletensor.errors import UserError

EXPORT_HELP = """\
Write part of a run to --out, or to standard output.

  lexicon LANGUAGE           each word's count, tags, glosses and an example: .tsv, .xlsx, .csv or .lift
  interlinear LANGUAGE       verses with a gloss and a tag under each word: .conllu, .html or .flextext
  bible LANGUAGE             the tagged Bible, as CoNLL-U
  dictionary LANGUAGE        word, tag and share, as TSV
  words LANGUAGE OTHER       a bilingual word list, as TSV
  links LANGUAGE OTHER       a line of Pharaoh links with scores, such as 0-1:0.98, for each verse
  bitext LANGUAGE OTHER      the reference and 'source ||| target' tokens of those lines

For a lexicon or an interlinear without tags, two Bibles are enough: give one in place of the run.

examples:
  bibletensor export wolof lexicon wol --out wolof.lift
  bibletensor export wolof interlinear wol --verses "MRK 1" --gloss fra --out mark.html
  bibletensor export "My Project" lexicon --gloss english.usfm --out lexicon.xlsx
"""

LEXICON_SUFFIXES = (".tsv", ".xlsx", ".csv", ".lift")
INTERLINEAR_SUFFIXES = (".conllu", ".html", ".flextext")
EXPORTS_OF_PAIRS = ("words", "links", "bitext")
OPTIONS_TAKEN = {
    "lexicon": ("gloss", "model", "encoding"),
    "interlinear": ("gloss", "model", "encoding", "verses"),
    "bible": ("model",),
    "dictionary": ("model",),
} | dict.fromkeys(EXPORTS_OF_PAIRS, ())


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    export = add_tool(commands, "export", "write a lexicon, an interlinear, a tagged Bible or links", EXPORT_HELP)
    export.add_argument("run", type=Path, help="the out folder of train, or a Bible")
    export.add_argument("what", choices=list(OPTIONS_TAKEN))
    export.add_argument("language", nargs="?", help="as in the run's table; a Bible needs none")
    export.add_argument("other", nargs="?", help="the second language, for words, links and bitext")
    export.add_argument("--verses", help="of the interlinear, such as 'MRK 1' or 'MRK 1:9-11; LUK' (default: all)")
    add_gloss_options(export, "its ending chooses the format (default: standard output)")
    export.set_defaults(action=run_export)


def run_export(options: Namespace) -> None:
    """Do what the arguments ask."""
    taken = OPTIONS_TAKEN[options.what]
    for option in OPTIONS_TAKEN["interlinear"]:
        if getattr(options, option) is not None and option not in taken:
            raise UserError(f"export {options.what} does not take --{option}. Leave it out.")
    if options.what in EXPORTS_OF_PAIRS and options.other is None:
        raise UserError(f"export {options.what} takes two languages.")
    if options.what not in EXPORTS_OF_PAIRS and options.other is not None:
        hint = f" For glosses from {options.other}, write --gloss {options.other}." if "gloss" in taken else ""
        raise UserError(f"export {options.what} takes one language.{hint}")

    if options.what == "lexicon":
        _export_lexicon(options)
    elif options.what == "interlinear":
        _export_interlinear(options)
    else:
        if options.out and options.out.suffix.lower() in LEXICON_SUFFIXES[1:] + INTERLINEAR_SUFFIXES[1:]:
            raise UserError(
                f"export {options.what} cannot write {options.out.suffix}. Export a lexicon or an interlinear."
            )
        require_free(options.out, options.overwrite)
        write_output(options, _export_lines(options))


def _export_lexicon(options: Namespace) -> None:
    suffix = output_format(options, LEXICON_SUFFIXES)

    from bibletensor.commands.lexicon import build_lexicon, format_lexicon

    lexicon = build_lexicon(open_gloss_inputs(options))
    write_content(options, format_lexicon(lexicon, suffix), f"{len(lexicon.entries):,} words")


def _export_interlinear(options: Namespace) -> None:
    suffix = output_format(options, INTERLINEAR_SUFFIXES)

    from bibletensor.commands.interlinear import build_interlinear, conllu_sentences
    from bibletensor.formats.flextext import format_flextext
    from bibletensor.reporting.pages import render_interlinear

    interlinear = build_interlinear(open_gloss_inputs(options), options.verses)
    if suffix == ".flextext":
        content = format_flextext(interlinear)
    elif suffix == ".html":
        content = render_interlinear(interlinear).encode()
    else:
        content = "".join(conllu_sentences(interlinear)).encode()
    write_content(options, content, f"{len(interlinear.verses):,} verses")


def _export_lines(options: Namespace) -> Iterator[str]:
    from bibletensor.commands import export
    from bibletensor.pipeline.stored_run import StoredRun
    from bibletensor.runtime.devices import resolve_device
    from bibletensor.taggers.model import Model

    if options.language is None:
        raise UserError(f"export {options.what} takes one language, as in the run's table.")
    device = resolve_device(options.device)
    run = StoredRun(options.run, device)
    if options.what in EXPORTS_OF_PAIRS:
        exports = {"words": export.export_words, "links": export.export_links, "bitext": export.export_bitext}
        return exports[options.what](run, options.language, options.other)
    model = Model.load(options.model, device) if options.model else run.model(options.language)
    if options.model:
        note_other_language(options.model, model.language, options.language)
    if options.what == "bible":
        return export.export_bible(run, options.language, model)
    return export.export_dictionary(model)
