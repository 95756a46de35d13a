"""`bibletensor tag`."""

from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_output, add_tool, write_output
from bibletensor.formats.outputs import require_ending, require_free

DESCRIPTION = """Tag raw text, CoNLL-U, other tagged text, a table or a Bible, and write CoNLL-U.

formats of the input:
  auto    go by the file's ending or its first lines; other plain text is running text (the default)
  text    running text, whose paragraphs may be hard-wrapped
  lines   one sentence to a line
  tokens  one sentence to a line, with spaces between its tokens
  conllu  CoNLL-U, whose tokens and other columns are kept
  tagged  word/TAG or word_TAG tokens, or a word to a line with or without its tag
  table   a table whose header names its column 'text' or 'word'
  bible   a Bible in any format, such as lines like 'Mark 1:1 text'"""
FORMATS = ("auto", "text", "lines", "tokens", "conllu", "tagged", "table", "bible")


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    tag = add_tool(commands, "tag", "tag text with a model", DESCRIPTION)
    tag.add_argument("model", type=Path, help="a .safetensors file from a run's models folder")
    tag.add_argument("file", type=Path, nargs="?", default=Path("-"), help="the text (default: standard input)")
    tag.add_argument("--format", choices=FORMATS, default="auto", help="see above")
    tag.add_argument("--encoding", metavar="NAME", help="of a file without a byte-order mark (default: UTF-8)")
    tag.add_argument("--confidence", action="store_true", help="add each tag's probability to MISC: Confidence=0.93")
    tag.add_argument("--heads", action="store_true", help="write a flat tree, as the official UD scorer needs one")
    tag.add_argument("--nfc", action="store_true", help="compose letters and accents, as UD's validator asks")
    tag.add_argument("--no-encoder", action="store_true", help="tag without the encoder that a model was trained with")
    add_output(tag)
    tag.set_defaults(action=run_tag)


def run_tag(options: Namespace) -> None:
    """Do what the arguments ask."""
    require_ending(options.out, (".conllu", ".conll", ".txt"))
    require_free(options.out, options.overwrite)

    from bibletensor.commands.tag import tag_file
    from bibletensor.taggers.model import Model

    model = Model.load(options.model, options.device)
    pieces = tag_file(
        model.without_encoder() if options.no_encoder else model,
        options.file,
        options.format,
        confidence=options.confidence,
        heads=options.heads,
        encoding=options.encoding,
        nfc=options.nfc,
    )
    if options.out is not None:
        write_output(options, pieces)
        return
    for piece in pieces:
        print(piece, end="", flush=True)  # The program at the other end of a pipe may be waiting for it.
