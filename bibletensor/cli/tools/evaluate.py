"""`bibletensor evaluate`."""

import json
from argparse import Namespace
from pathlib import Path

from bibletensor.cli.options import Commands, add_tool


def add_command(commands: Commands) -> None:
    """Describe the command and its arguments."""
    evaluate = add_tool(
        commands, "evaluate", "score a model on tagged text", "Score a model, keeping the gold tokenisation."
    )
    evaluate.add_argument("model", type=Path, help="a .safetensors file from a run's models folder")
    evaluate.add_argument("gold", type=Path, help="CoNLL-U, word<TAB>tag lines, or word_TAG or word/TAG tokens")
    evaluate.add_argument(
        "--dictionary", action="store_true", help="gold is a tag dictionary, or Wiktextract JSON Lines"
    )
    evaluate.add_argument("--text", type=Path, help="a Bible or other text to score against that dictionary")
    evaluate.add_argument("--plot", type=Path, help="draw how the two dictionaries compare, as .png, .svg or .pdf")
    evaluate.add_argument("--json", action="store_true", help="print JSON in place of tables")

    evaluate.set_defaults(action=run_evaluate)


def run_evaluate(options: Namespace) -> None:
    """Do what the arguments ask."""
    from bibletensor.commands.evaluate import evaluate, evaluate_dictionary
    from bibletensor.reporting.tables import print_scores
    from bibletensor.taggers.model import Model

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
