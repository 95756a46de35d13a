"""`bibletensor export`."""

import sys
from argparse import Namespace
from pathlib import Path

from bibletensor.cli.gloss_options import add_gloss_options
from bibletensor.cli.options import Commands, add_tool
from bibletensor.errors import UserError

EXPORT_HELP = """\
Write part of a run to --out, or to standard output.

  lexicon LANGUAGE           each word's headword, count, tags, glosses and an example: .tsv, .xlsx, .csv or .lift
  interlinear LANGUAGE       the Bible or --text, with a gloss and a tag under each word: .conllu, .html or .flextext
  concordance LANGUAGE WORD  a lexeme's forms in their verses, or a gloss's renderings: .tsv, .xlsx, .csv or .html
  bible LANGUAGE             the tagged Bible, as CoNLL-U
  dictionary LANGUAGE        word, tag and share, as TSV
  words LANGUAGE OTHER       a bilingual word list, as TSV
  links LANGUAGE OTHER       a line of Pharaoh links with scores, such as 0-1:0.98, for each verse
  bitext LANGUAGE OTHER      the reference and 'source ||| target' tokens of those lines

For the first three without tags, two Bibles are enough: give one in place of the run.

examples:
  bibletensor export wolof lexicon wol --out wolof.lift
  bibletensor export wolof interlinear wol --verses "MRK 1" --gloss fra --out mark.html
  bibletensor export wolof interlinear wol --text story.txt --out story.flextext
  bibletensor export wolof concordance wol grace --out grace.html
  bibletensor export "My Project" lexicon --gloss english.usfm --out lexicon.xlsx
"""

EXPORTS_OF_PAIRS = ("words", "links", "bitext")
OPTIONS_TAKEN = {
    "lexicon": ("gloss", "model", "encoding"),
    "interlinear": ("gloss", "model", "encoding", "verses", "text"),
    "concordance": ("gloss", "model", "encoding", "verses"),
    "bible": ("model",),
    "dictionary": ("model",),
} | dict.fromkeys(EXPORTS_OF_PAIRS, ())


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    export = add_tool(commands, "export", "write a lexicon, an interlinear, a concordance or links", EXPORT_HELP)
    export.add_argument("run", type=Path, help="the out folder of train, or a Bible")
    export.add_argument("what", choices=list(OPTIONS_TAKEN))
    export.add_argument("language", nargs="?", help="as in the run's table; a Bible needs none")
    export.add_argument("other", nargs="?", help="the second language, or the word of a concordance")
    export.add_argument("--verses", help="such as 'MRK 1' or 'MRK 1:9-11; LUK' (default: all)")
    export.add_argument(
        "--text", type=Path, metavar="FILE", help="a text or a FLExText to gloss, in place of the Bible"
    )
    add_gloss_options(export, "its ending chooses the format (default: standard output)")
    export.set_defaults(action=run_export)


def _names(options: Namespace) -> list[str | None]:
    """Return the arguments that follow the run in the export's function."""
    given = [name for name in (options.language, options.other) if name is not None]
    if options.what == "concordance":
        if len(given) == 2:
            return given
        if given and options.gloss and Path(options.gloss).exists():  # A Bible needs no language.
            return [None, *given]
        raise UserError("export concordance takes a language and a word.")
    if options.what in EXPORTS_OF_PAIRS:
        if len(given) < 2:
            raise UserError(f"export {options.what} takes two languages.")
        return given
    takes_gloss = "gloss" in OPTIONS_TAKEN[options.what]
    if len(given) == 2:
        hint = f" For glosses from {options.other}, write --gloss {options.other}." if takes_gloss else ""
        raise UserError(f"export {options.what} takes one language.{hint}")
    if not given and not takes_gloss:
        raise UserError(f"export {options.what} takes one language, as in the run's table.")
    return [options.language]


def run_export(options: Namespace) -> None:
    """Do what the arguments ask."""
    taken = OPTIONS_TAKEN[options.what]
    for option in OPTIONS_TAKEN["interlinear"]:
        if getattr(options, option) is not None and option not in taken:
            raise UserError(f"export {options.what} does not take --{option}. Leave it out.")
    names = _names(options)

    from bibletensor.commands import export

    settings = {option: getattr(options, option) for option in (*taken, "overwrite", "device")}
    exported = getattr(export, f"export_{options.what}")(options.run, *names, options.out or sys.stdout, **settings)
    if options.out and not isinstance(exported, str):
        print(f"{options.out} has {exported.summary()}.", file=sys.stderr)
