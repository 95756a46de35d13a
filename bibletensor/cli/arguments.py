"""The list of commands, and the help of those that take Hydra overrides."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib import import_module
from importlib.metadata import version
from typing import NamedTuple

TRAIN_HELP = """\
Train a tagger for each Bible, by projecting tags from the languages with treebanks.
With no arguments it runs on a built-in sample.

settings, as KEY=VALUE:
  data.bibles=DIR       a folder of Bibles named like dan.xml.gz or Basque-NT.xml, a file, a Paratext project,
                        or a list of these: "data.bibles=[bibles,My Project]"
  data.treebanks=DIR    treebanks, named like dan-train.conllu or as in a UD release
                        (default: the sources that `bibletensor fetch sources` has downloaded)
  data.labelled=FILE    tagged sentences, a word list or a review sheet (for several languages, a folder: wol.tsv)
  data.raw=FILE         more text in the language, given likewise
  data.encoding=NAME    of files that are not UTF-8 and do not say what they are, such as windows-1252
  languages=[wol,glv]   the taggers to train (default: every Bible in data.bibles)
  sources=[eng,deu]     the treebanks to project (default: all that have a Bible)
  books=NT              all, OT, NT, gospels, or a list such as [MRK,LUK]
  recipe=best           best, or paper for Agić et al. (2015) as written
  tagger=stacked        stacked, tnt, garrette, perceptron, bhmm, or the baselines brown and hmm
  rounds=1              2 projects again, from every language's first tagger
  partners=20           in round 2, only the sources and 20 other languages vote
  memory=8              gigabytes to stay within (default: from what the device has free)
  out=DIR               the run's folder (default: a new one under runs/); the same command resumes it
  overwrite=true        replace a different run in that folder
  cache=DIR  device=auto  seed=1

  -m KEY=A,B            sweep: one job for each combination, in out/0, out/1, ...
  -m launcher=joblib    run the jobs side by side; launcher=slurm submits them; search=optuna chooses them
  --cfg job             print every setting and stop

examples:
  bibletensor train data.bibles="My Project" out=mine
  bibletensor train data.bibles=bibles data.treebanks=ud "languages=[wol]" out=wolof
"""

BHMM_HELP = """\
Tag a text with a Bayesian HMM, from a few tagged sentences or a lexicon, in any tagset.
Tagged files are CoNLL-U, word<TAB>tag lines, or word_TAG or word/TAG tokens.

settings, as KEY=VALUE:
  text=FILE             the text to tag; it is scored if it has tags
  labelled=FILE         tagged sentences
  unlabelled=FILE       more text, or a Bible, to induce suffixes from
  encoding=NAME         of files that are not UTF-8 and do not say what they are, such as windows-1252
  labelled_tokens=N     use only the first N labelled tokens
  lexicon=3             3: the labelled pairs; 1 or 2: the poster's, with threshold=D; or a word<TAB>tag FILE
  recipe=best           best, or paper for Hasan and Ng (2009), with suffixes=true and discriminative=true
  sweeps=N  chains=N
  out=DIR               the run's folder (default: a new one under runs/); the same command resumes it
  overwrite=true  device=auto  seed=1

  -m KEY=A,B            sweep: one job for each combination, in out/0, out/1, ...
  --cfg job             print every setting and stop

example:
  bibletensor bhmm labelled=tagged.tsv text=story.txt unlabelled=bible.xml out=story
"""

REPRODUCE_HELP = """\
Regenerate Table 1 and Figure 2 of Agić et al. (2015). The same command with the same out resumes.
It takes the settings of train, and dictionaries=DIR: tag dictionaries named like dan.tsv, for Figure 2.

example:
  bibletensor reproduce data.bibles=bibles data.treebanks=ud benchmark=paper dictionaries=wiktionary out=paper
"""

# Each of these is a module in cli/tools, whose `add_command` describes it.
TOOLS = ("tag", "evaluate", "align", "verses", "review", "correct", "export", "report", "cache", "fetch")


class Experiment(NamedTuple):
    """The help of a command that takes Hydra overrides."""

    summary: str
    description: str


EXPERIMENTS = {
    "train": Experiment("train a tagger for each Bible", TRAIN_HELP),
    "bhmm": Experiment("tag a text from a few tagged sentences", BHMM_HELP),
    "reproduce": Experiment("regenerate the first paper's table and figure", REPRODUCE_HELP),
}


def build_parser() -> ArgumentParser:
    """Return the parser of the tools' arguments, which also prints every command's help."""
    parser = ArgumentParser("bibletensor", description="Part-of-speech taggers from a bit of the Bible.")
    parser.add_argument("--version", action="version", version=f"bibletensor {version('bibletensor')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, experiment in EXPERIMENTS.items():
        commands.add_parser(
            name,
            help=experiment.summary,
            description=experiment.description,
            usage=_experiment_usage(name),
            formatter_class=RawDescriptionHelpFormatter,
        )
    for name in TOOLS:
        import_module(f"bibletensor.cli.tools.{name}").add_command(commands)
    return parser


def build_experiment_parser(name: str) -> ArgumentParser:
    """Return a parser for overrides and Hydra's flags. Hydra's own parser cannot be built on Python 3.14."""
    parser = ArgumentParser(f"bibletensor {name}", usage=_experiment_usage(name))
    parser.add_argument("overrides", nargs="*")
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--package", "-p")
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument(
        "--info",
        "-i",
        nargs="?",
        const="all",
        choices=["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"],
    )
    return parser


def _experiment_usage(name: str) -> str:
    return f"bibletensor {name} [-m] [KEY=VALUE ...]"
