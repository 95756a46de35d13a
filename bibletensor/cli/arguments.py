"""Every command's arguments and help."""

from argparse import ArgumentParser, RawDescriptionHelpFormatter
from importlib.metadata import version
from pathlib import Path

TRAIN_HELP = """\
Train a tagger for each Bible, by projecting tags from the languages with treebanks.
With no arguments it runs on a built-in sample.

settings, as KEY=VALUE:
  data.bibles=DIR       a folder of Bibles named like dan.xml.gz or Basque-NT.xml, a file, a Paratext project,
                        or a list of these: 'data.bibles=[bibles,my-project]'
  data.treebanks=DIR    treebanks, named like dan-train.conllu or as in a UD release
  data.labelled=FILE    a few tagged sentences of the language (for several languages, a folder: wol.tsv, ...)
  data.raw=FILE         more text in the language, given likewise
  languages=[wol,glv]   the taggers to train (default: every Bible)
  sources=[eng,deu]     the treebanks to project (default: all that have a Bible)
  books=NT              all, OT, NT, gospels, or a list such as [MRK,LUK]
  recipe=best           best, or paper for Agić et al. (2015) as written
  tagger=stacked        stacked, tnt, garrette, perceptron, bhmm, or the baselines brown and hmm
  rounds=1              2 projects again, from every language's first tagger
  partners=20           in round 2, only the sources and each language's 20 best partners vote
  memory=8              gigabytes to stay within (default: from what the device has free)
  out=DIR               the run's folder (default: a new one under runs/); the same command resumes it
  overwrite=true        replace a different run in that folder
  cache=DIR  device=auto  seed=1

  -m KEY=A,B            sweep: one job for each combination, in out/0, out/1, ...
  -m launcher=joblib    run the jobs side by side; launcher=slurm submits them; search=optuna chooses them
  --cfg job             print every setting and stop

example:
  bibletensor train data.bibles=bibles data.treebanks=ud 'languages=[wol]' out=wolof
"""

BHMM_HELP = """\
Tag a text with a Bayesian HMM, from a few tagged sentences or a lexicon, in any tagset.
Tagged files are CoNLL-U, word<TAB>tag lines, or word_TAG or word/TAG tokens.

settings, as KEY=VALUE:
  text=FILE             the text to tag; it is scored if it has tags
  labelled=FILE         tagged sentences
  unlabelled=FILE       more text, or a Bible, to induce suffixes from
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

EXPORT_HELP = """\
Write part of a run to standard output.

  bible LANGUAGE             the tagged Bible, as CoNLL-U
  dictionary LANGUAGE        word, tag and share, as TSV
  words LANGUAGE OTHER       a bilingual word list, as TSV
  links LANGUAGE OTHER       a line of Pharaoh links with scores, such as 0-1:0.98, for each verse
  bitext LANGUAGE OTHER      the reference and 'source ||| target' tokens of those lines

example:
  bibletensor export wolof words wol eng > wolof-english.tsv
"""

FETCH_HELP = """\
Download from pinned revisions, and show each text's licence. Files that are there already are kept.

  edinburgh [LANGUAGE ...]   the Edinburgh Bible corpus (default: all of it)
  ebible LANGUAGE ...        eBible translations: all of a language's, or one such as eng-engbsb
  ud [LANGUAGE ...]          a UD treebank for each, or one such as UD_English-GUM
                             (default: the 17 sources of Agić et al., and dev sets for their other test languages)

example:
  bibletensor fetch edinburgh && bibletensor fetch ud && bibletensor train data=edinburgh
"""

EXPERIMENTS = {
    "train": ("train a tagger for each Bible", TRAIN_HELP),
    "bhmm": ("tag a text from a few tagged sentences", BHMM_HELP),
    "reproduce": ("regenerate the first paper's table and figure", REPRODUCE_HELP),
}


def build_parser() -> ArgumentParser:
    parser = ArgumentParser("bibletensor", description="Part-of-speech taggers from a bit of the Bible.")
    parser.add_argument("--version", action="version", version=f"bibletensor {version('bibletensor')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (summary, text) in EXPERIMENTS.items():
        usage = f"bibletensor {name} [-m] [KEY=VALUE ...]"
        commands.add_parser(
            name, help=summary, description=text, usage=usage, formatter_class=RawDescriptionHelpFormatter
        )

    def tool(name: str, summary: str, description: str) -> ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=description, formatter_class=RawDescriptionHelpFormatter
        )
        command.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
        return command

    tag = tool("tag", "tag text with a model", "Tag raw text or CoNLL-U, and write CoNLL-U to standard output.")
    tag.add_argument("model", type=Path, help="a .safetensors file from a run's models folder")
    tag.add_argument("file", type=Path, nargs="?", default=Path("-"), help="UTF-8 input (default: standard input)")
    tag.add_argument("--format", choices=["auto", "text", "conllu"], default="auto", help="of the input")
    tag.add_argument("--confidence", action="store_true", help="add each tag's probability to MISC: Confidence=0.93")

    evaluate = tool("evaluate", "score a model on tagged text", "Score a model, keeping the gold tokenisation.")
    evaluate.add_argument("model", type=Path, help="a .safetensors file from a run's models folder")
    evaluate.add_argument("gold", type=Path, help="CoNLL-U, word<TAB>tag lines, or word_TAG or word/TAG tokens")
    evaluate.add_argument(
        "--dictionary", action="store_true", help="gold is a tag dictionary, or Wiktextract JSON Lines"
    )
    evaluate.add_argument("--text", type=Path, help="a Bible or other text to score against that dictionary")
    evaluate.add_argument("--plot", type=Path, help="draw how the two dictionaries compare, as .png, .svg or .pdf")
    evaluate.add_argument("--json", action="store_true", help="print JSON in place of tables")

    align = tool("align", "word-align a bitext", "Write a line of zero-based source-target links for each line read.")
    align.add_argument("bitext", type=Path, nargs="?", default=Path("-"), help="'source ||| target' lines, tokenised")
    align.add_argument("--model", choices=["hmm", "ibm2"], help="default: hmm")
    align.add_argument(
        "--links",
        help="posterior (the default for hmm), forward, reverse, intersect, union, grow-diag, grow-diag-final "
        "or grow-diag-final-and (the default for ibm2)",
    )
    align.add_argument("--iterations", type=int, help="EM passes (default: 3 for hmm, after 3 of IBM-2; 5 for ibm2)")
    align.add_argument("--keep-case", action="store_true", help="treat 'The' and 'the' as different words")
    stored = align.add_mutually_exclusive_group()
    stored.add_argument("--save", type=Path, metavar="FILE", help="also keep the trained model")
    stored.add_argument("--load", type=Path, metavar="FILE", help="align with a kept model, and train nothing")
    align.add_argument("--overwrite", action="store_true", help="let --save replace a file")

    verses = commands.add_parser(
        "verses",
        help="print what is read from a Bible",
        description="Print 'MRK 1:1<TAB>text' lines, in the file's own numbering and before any cleaning.",
    )
    verses.add_argument("bible", type=Path, help="a file in any format that train reads, or a folder of books")
    verses.add_argument(
        "--versification",
        type=Path,
        metavar="VRS",
        help="renumber by this Paratext table, to the original languages' numbers",
    )

    export = tool("export", "write a run's tagged Bible, word lists or links", EXPORT_HELP)
    export.add_argument("run", type=Path, help="the out folder of train")
    export.add_argument("what", choices=["bible", "dictionary", "words", "links", "bitext"])
    export.add_argument("language", help="as in the run's table")
    export.add_argument("other", nargs="?", help="the second language, for words, links and bitext")

    report = commands.add_parser(
        "report",
        help="write an HTML page about a run",
        description="Write one self-contained page: scores, curves, data problems, and the votes behind sample verses.",
    )
    report.add_argument("run", type=Path, help="the out folder of train or bhmm")
    report.add_argument("--out", type=Path, metavar="FILE", help="default: report.html in that folder")

    cache = commands.add_parser(
        "cache",
        help="show the cache's size, or clear it",
        description="Show what the cache holds. Clearing it loses no model: later runs compute again what they need.",
    )
    cache.add_argument("folder", type=Path, nargs="?", help="as given to train with cache= (default: the user's cache)")
    cache.add_argument("--clear", action="store_true", help="remove the entries")
    cache.add_argument("--only", metavar="STAGE", help="just one row of the table, such as links")

    fetch = commands.add_parser(
        "fetch",
        help="download public Bibles and treebanks",
        description=FETCH_HELP,
        formatter_class=RawDescriptionHelpFormatter,
    )
    fetch.add_argument("collection", choices=["edinburgh", "ebible", "ud"])
    fetch.add_argument("names", nargs="*", metavar="LANGUAGE", help="a code such as wol or wo, or a name as above")
    fetch.add_argument(
        "--to", type=Path, default=Path("data"), metavar="DIR", help="files go in DIR/COLLECTION (default: data)"
    )
    fetch.add_argument(
        "--mirror", default="https://raw.githubusercontent.com", metavar="URL", help="default: %(default)s"
    )
    return parser
