"""Score lexemes against treebanks' lemmas, and glosses against gold links. It prints docs/results/lexicon.md's tables.

RUN is a finished run of `train` on the New Testament. Each of its languages that has lemmas in DATA is scored.
A column that says "left out" uses weights that were fitted without that language or set.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarking import print_table
from fit_lexicon import Language, Weights, fit_without_each, parse_options, partner_choices
from lexicon_gold import (
    COMPARED_LETTERS,
    CPU,
    GLOSS_SETS,
    HELD_OUT,
    LEXEME_BENCHMARK,
    GlossSet,
    GoldGloss,
    pairwise_scores,
    plain,
    run_blocks,
)
from torch import Tensor

from bibletensor.alignment.links import NO_LINK
from bibletensor.commands.glossing import link_bibles
from bibletensor.commands.written_bible import read_first_bible, read_other_bible
from bibletensor.lexicon.glosses import Glossary
from bibletensor.lexicon.induction import find_lexemes
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.lexicon.partners import PartnerModel
from bibletensor.lexicon.weights import PAIR_WEIGHTS, PARTNER_WEIGHTS
from bibletensor.pipeline.stored_run import StoredRun

BASELINE_LETTERS = 3


def lexeme_scores(language: Language, lexemes: Lexemes) -> list[float]:
    """Return the pairwise F1 and precision over the Bible's forms that have a gold lemma."""
    headwords = lexemes.headwords([language.text.words[word] for word in language.lemmas])
    return pairwise_scores(zip(language.lemmas.values(), headwords, strict=True))


def baseline_scores(language: Language) -> list[float]:
    """Do the same for grouping forms by their first letters."""
    words = language.text.words
    return pairwise_scores((lemma, words[word][:BASELINE_LETTERS]) for word, lemma in language.lemmas.items())


def unseen_scores(language: Language, lexemes: Lexemes) -> list[float]:
    """Return the recall and precision with which forms that the Bible lacks join a lexeme that has their lemma."""
    keys, lemmas = zip(*language.unseen_forms(), strict=True)
    known = language.lemmas_by_head(lexemes)
    heads = lexemes.heads_of(keys).tolist()
    judged = [lemma in known[head] for lemma, head in zip(lemmas, heads, strict=True) if head in known]
    bible_lemmas = set(language.lemmas.values())
    return [100 * sum(judged) / sum(lemma in bible_lemmas for lemma in lemmas), 100 * sum(judged) / max(1, len(judged))]


def print_lexemes(run: StoredRun, languages: Mapping[str, Language], is_fitted: bool) -> None:
    """Print a table for the languages that the weights were fitted to, or for others."""
    header = ["", "F1", "precision", "first letters' F1", "precision", "two Bibles' F1", "precision"]
    header += ["unseen forms' recall", "precision", "core-seconds"]
    left_out: dict[str, Weights] = {}
    if is_fitted:
        header += ["F1, left out", "precision"]
        left_out = fit_without_each({name: language.pair_choices() for name, language in languages.items()})
    rows = {}
    for name, language in languages.items():
        lexemes = run.model(name).lexemes or language.lexemes(PAIR_WEIGHTS)
        rows[name] = [
            *lexeme_scores(language, lexemes),
            *baseline_scores(language),
            *lexeme_scores(language, language.lexemes(PAIR_WEIGHTS, language.single_source_pairs)),
            *unseen_scores(language, lexemes),
            core_seconds(run, name),
            *(lexeme_scores(language, language.lexemes(left_out[name])) if is_fitted else ()),
        ]
    print_table(header, rows)


def core_seconds(run: StoredRun, name: str) -> float:
    """Return the processor time that it takes to find a language's lexemes."""
    bibles, blocks = run_blocks(run, name)
    for bible in bibles.values():
        _ = bible.beginnings  # In a run, the aligner has numbered these.
    start = time.process_time()
    find_lexemes(bibles[name], bibles, blocks)
    return time.process_time() - start


def gloss_scores(gold: Sequence[GoldGloss], glosses: Tensor, other_words: Sequence[str]) -> list[float]:
    """Return the share of right glosses among all surely linked words, and among the rare ones."""
    starts = ["" if word == NO_LINK else plain(other_words[word])[:COMPARED_LETTERS] for word in glosses.tolist()]
    linked = [word for word in gold if word.wanted is not None]
    return [
        100 * sum(word.token is not None and starts[word.token] == word.wanted for word in words) / len(words)
        for words in (linked, [word for word in linked if word.is_rare])
    ]


def print_glosses(data: Path, folder: Path, cache: str | None) -> None:
    """Print the table of glosses."""
    sets = {name: GlossSet(data, name, folder, cache) for name in GLOSS_SETS}
    left_out = fit_without_each({name: [partner_choices(gloss_set)] for name, gloss_set in sets.items()})
    rows = {}
    for name, gloss_set in sets.items():
        written = read_first_bible(gloss_set.inputs)
        own, other = link_bibles(gloss_set.inputs, written, read_other_bible(gloss_set.inputs, written))
        model = PartnerModel(own, other)
        shipped, unfitted = (
            Glossary(own.text, own.heads, other.text, other.heads, other.words_at(partners)).token_glosses.words
            for partners in map(model.best_partners, (PARTNER_WEIGHTS, left_out[name]))
        )
        gold = gloss_set.gold(written)
        ways = (shipped, unfitted, other.words_at(own.links.partners))
        rows[name] = [score for glosses in ways for score in gloss_scores(gold, glosses, other.text.words)]
    print_table(["", "right", "of rare words", "left out", "rare", "the best link", "rare"], rows, with_mean=False)


def main() -> None:
    """Print the tables."""
    options = parse_options(__doc__)
    run = StoredRun(options.run, CPU)
    trained = run.metrics["rounds"]["k-SRC"]["languages"]
    for names in (LEXEME_BENCHMARK, HELD_OUT):
        languages = {name: Language.of(options.data, run, name) for name in names if name in trained}
        if languages:
            print_lexemes(run, languages, is_fitted=tuple(languages) == LEXEME_BENCHMARK)
    print_glosses(options.data, options.out, run.config["cache"])


if __name__ == "__main__":
    main()
