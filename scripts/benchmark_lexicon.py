"""Score lexemes against treebanks' lemmas, and glosses against gold links. It prints docs/results/lexicon.md's tables.

RUN is a finished run of `train` on the New Testament. Each of its languages that has lemmas in DATA is scored.
A column that says "left out" uses weights that were fitted without that language or set.
"""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarking import print_table
from fit_lexicon import Language, Weights, fit_without_each, make_parser, partner_choices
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
)
from torch import Tensor

from bibletensor.alignment.links import NO_LINK
from bibletensor.commands.glossing import link_bibles
from bibletensor.commands.written_bible import read_first_bible, read_other_bible
from bibletensor.lexicon.glosses import Glossary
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


def headword_score(language: Language, lexemes: Lexemes) -> float:
    """Of the forms that are in one lexeme with their lemma, and are not it, return the share that it heads."""
    ids = {plain(form): word for word, form in enumerate(lexemes.forms)}
    heads = lexemes.heads.tolist()
    lemma_words = {word: ids.get(plain(lemma), word) for word, lemma in language.lemmas.items()}
    found = [
        heads[word] == lemma for word, lemma in lemma_words.items() if word != lemma and heads[word] == heads[lemma]
    ]
    return 100 * sum(found) / max(1, len(found))


def unseen_scores(language: Language, lexemes: Lexemes) -> list[float]:
    """Return the recall and precision with which forms that the Bible lacks join a lexeme that has their lemma."""
    keys, lemmas = zip(*language.unseen_forms(), strict=True)
    known = language.lemmas_by_head(lexemes)
    heads = lexemes.heads_of(keys).tolist()
    judged = [lemma in known[head] for lemma, head in zip(lemmas, heads, strict=True) if head in known]
    bible_lemmas = set(language.lemmas.values())
    return [100 * sum(judged) / sum(lemma in bible_lemmas for lemma in lemmas), 100 * sum(judged) / max(1, len(judged))]


def print_lexemes(languages: Mapping[str, Language], is_fitted: bool) -> None:
    """Print a table for the languages that the weights were fitted to, or for others."""
    header = ["", "F1", "precision", "first letters' F1", "precision", "two Bibles' F1", "precision"]
    header += ["lemma is headword", "unseen forms' recall", "precision", "core-seconds"]
    left_out: dict[str, Weights] = {}
    if is_fitted:
        header += ["F1, left out", "precision"]
        left_out = fit_without_each({name: language.pair_choices() for name, language in languages.items()})
    rows = {}
    for name, language in languages.items():
        start = time.process_time()
        lexemes = language.lexemes(PAIR_WEIGHTS)
        seconds = time.process_time() - start
        rows[name] = [
            *lexeme_scores(language, lexemes),
            *baseline_scores(language),
            *lexeme_scores(language, language.lexemes(PAIR_WEIGHTS, language.single_source_pairs)),
            headword_score(language, lexemes),
            *unseen_scores(language, lexemes),
            language.core_seconds + seconds,
            *(lexeme_scores(language, language.lexemes(left_out[name])) if is_fitted else ()),
        ]
    print_table(header, rows)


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
            Glossary(own.text, own.heads, other.text, other.heads, partners).token_glosses.words
            for partners in map(model.best_partners, (PARTNER_WEIGHTS, left_out[name]))
        )
        gold = gloss_set.gold(written)
        ways = (shipped, unfitted, other.words_at(own.links.partners))
        rows[name] = [score for glosses in ways for score in gloss_scores(gold, glosses, other.text.words)]
    print_table(["", "right", "of rare words", "left out", "rare", "the best link", "rare"], rows, with_mean=False)


def main() -> None:
    """Print the tables."""
    parser = make_parser(__doc__)
    parser.add_argument("--skip-glosses", action="store_true", help="leave out the table of glosses")
    options = parser.parse_args()
    run = StoredRun(options.run, CPU)
    trained = run.metrics["rounds"]["k-SRC"]["languages"]
    for names in (LEXEME_BENCHMARK, HELD_OUT):
        languages = {name: Language.of(options.data, run, name) for name in names if name in trained}
        if languages:
            print_lexemes(languages, is_fitted=tuple(languages) == LEXEME_BENCHMARK)
    if not options.skip_glosses:
        print_glosses(options.data, options.out, run.config["cache"])


if __name__ == "__main__":
    main()
