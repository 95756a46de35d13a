"""`bibletensor evaluate`."""

import io
import json
from argparse import Namespace
from contextlib import redirect_stdout
from pathlib import Path

from bibletensor.cli.options import Commands, add_output, add_tool, write_output
from bibletensor.errors import UserError
from bibletensor.formats.outputs import require_ending, require_free
from bibletensor.runtime.files import format_suffix


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    description = "Score a model on the tokens of a tagged file, from its raw text, or against a dictionary."
    evaluate = add_tool(commands, "evaluate", "score a model on tagged text", description)
    evaluate.add_argument("model", type=Path, help="a .safetensors file from a run's models folder")
    evaluate.add_argument("gold", type=Path, help="CoNLL-U, a table of words and tags, or word_TAG or word/TAG tokens")
    evaluate.add_argument("--raw", action="store_true", help="also split the sentences' text, and give the F1 scores")
    evaluate.add_argument("--dictionary", action="store_true", help="gold is a tag dictionary, or from Wiktextract")
    evaluate.add_argument("--text", type=Path, help="a Bible or other text to score against that dictionary")
    evaluate.add_argument("--plot", type=Path, help="draw how the two dictionaries compare, as .png, .svg or .pdf")
    evaluate.add_argument("--encoding", metavar="NAME", help="of a file without a byte-order mark (default: UTF-8)")
    evaluate.add_argument("--json", action="store_true", help="print JSON in place of tables")
    add_output(evaluate)
    evaluate.set_defaults(action=run_evaluate)


def run_evaluate(options: Namespace) -> None:
    """Do what the arguments ask."""
    require_ending(options.out, (".txt", ".json"))
    require_free(options.out, options.overwrite)
    require_free(options.plot, options.overwrite)
    is_dictionary = options.text or options.plot or options.dictionary or ".jsonl" in options.gold.suffixes
    if is_dictionary and options.raw:
        raise UserError("--raw scores tagged sentences, not a dictionary. Leave it out, or give CoNLL-U alone.")

    from bibletensor.commands.evaluate import evaluate, evaluate_dictionary
    from bibletensor.reporting.tables import print_scores
    from bibletensor.taggers.model import Model

    model = Model.load(options.model, options.device)
    if is_dictionary:
        scores = evaluate_dictionary(model, options.gold, options.text, options.encoding)
    else:
        scores = evaluate(model, options.gold, options.raw, options.encoding)
    if options.plot:
        from bibletensor.reporting.paper import draw_relations

        draw_relations({model.language: scores}, options.plot)
    if options.json or (options.out and format_suffix(options.out) == ".json"):
        write_output(options, [json.dumps(scores, indent=1, ensure_ascii=False), "\n"])
    elif options.out is None:
        print_scores(scores)
    else:
        with redirect_stdout(io.StringIO()) as tables:
            print_scores(scores)
        write_output(options, [tables.getvalue()])
