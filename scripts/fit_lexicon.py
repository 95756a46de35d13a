"""Fit the weights in bibletensor/lexicon/weights.py, and write that file.

RUN is a finished run of `train` that has the languages of the lexeme benchmark, such as `benchmark=far`.
"""

import argparse
import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from lexicon_gold import (
    COMPARED_LETTERS,
    CPU,
    GLOSS_SETS,
    LEXEME_BENCHMARK,
    GlossSet,
    gold_lemmas,
    plain,
    read_lemmas,
    run_blocks,
)
from torch import Tensor

from bibletensor.commands.glossing import link_bibles
from bibletensor.commands.written_bible import read_first_bible, read_other_bible
from bibletensor.corpus.text import Text, intern, look_up
from bibletensor.lexicon import weights as shipped
from bibletensor.lexicon.cells import Cells
from bibletensor.lexicon.induction import describe_pairs, group_forms
from bibletensor.lexicon.lexemes import Lexemes
from bibletensor.lexicon.pairs import Pairs
from bibletensor.lexicon.partners import PartnerModel
from bibletensor.lexicon.tables import BIAS, Features
from bibletensor.pipeline.stored_run import StoredRun

Weights = dict[str, float]

SINGLE_SOURCE = "eng"
NEWTON_STEPS = (0.3, 0.6, 1, 1, 1, 1, 1, 1, 1, 1)
PENALTY = 1e-3
BALANCE = 0.7  # A dataset's examples weigh (its right answers)^-BALANCE, so that the large ones do not decide all.


class Choices(NamedTuple):
    """Examples of a choice among some options and none, whose logit is 0. With one option it is a yes or a no."""

    features: Features
    examples: Tensor  # This is each option's example.
    is_right: Tensor  # An example in which no option is right is one of choosing none.

    @classmethod
    def binary(cls, features: Features, is_known: Tensor, is_right: Tensor) -> "Choices":
        """Make an example of each item whose answer is known."""
        chosen = {name: values[is_known] for name, values in features.items()}
        return cls(chosen, torch.arange(int(is_known.sum())), is_right[is_known])


def fit(datasets: Sequence[Choices]) -> Weights:
    """Fit a multinomial logistic regression by Newton's method. A feature that a dataset lacks is 0 there."""
    names = list(dict.fromkeys(name for dataset in datasets for name in dataset.features))
    weights = torch.zeros(len(names) + 1)
    matrices = []
    for features, examples, _ in datasets:
        ones = torch.ones(len(examples))
        matrices.append(torch.stack([*(features.get(name, 0 * ones) for name in names), ones], dim=1))
    importances = torch.tensor([float(dataset.is_right.sum()) ** -BALANCE for dataset in datasets])
    for step in NEWTON_STEPS:
        gradient = -PENALTY * weights
        hessian = PENALTY * torch.eye(len(weights))
        for matrix, (_, examples, is_right), importance in zip(matrices, datasets, importances, strict=True):

            def by_example(values: Tensor, examples: Tensor = examples) -> Tensor:
                return values.new_zeros(int(examples.max()) + 1, *values.shape[1:]).index_add_(0, examples, values)

            odds = (matrix @ weights).exp()
            predicted = odds / (1 + by_example(odds))[examples]
            wanted = (odds * is_right / by_example(odds * is_right)[examples]).nan_to_num()
            expected = by_example(matrix * predicted[:, None])
            gradient += importance * matrix.T @ (wanted - predicted)
            hessian += importance * (matrix.T @ (matrix * predicted[:, None]) - expected.T @ expected)
        weights += step * torch.linalg.solve(hessian, gradient)
    return {name: round(weight, 3) for name, weight in zip([*names, BIAS], weights.tolist(), strict=True)}


def fit_without_each(datasets: Mapping[str, Sequence[Choices]]) -> dict[str, Weights]:
    """Give each name the weights that the others' datasets lead to."""
    return {
        name: fit([dataset for other, theirs in datasets.items() if other != name for dataset in theirs])
        for name in datasets
    }


class Language(NamedTuple):
    """A language's pairs of forms, and its gold lemmas."""

    text: Text
    pairs: Pairs  # These are described by all the sources and the projected tags.
    single_source_pairs: Pairs  # These are as two Bibles alone show them.
    treebank: dict[str, tuple[str, str]]
    lemmas: dict[int, str]
    core_seconds: float  # It took this long to describe `pairs`.

    @classmethod
    def of(cls, data: Path, run: StoredRun, name: str) -> "Language":
        """Read a language of a run."""
        bibles, blocks = run_blocks(run, name)
        bible = bibles[name]
        text = bible.lower_case
        dictionary = run.model(name).dictionary
        words = look_up(map(text.key, dictionary.words), text.word_ids, CPU)
        votes = torch.zeros(len(text.words), len(dictionary.tagset))
        votes.index_add_(0, words[words >= 0], dictionary.weights[words >= 0].float())
        for source in bibles.values():
            _ = source.beginnings  # In a run, the aligner has numbered these already.
        start = time.process_time()
        pairs = describe_pairs(bible, bibles, blocks, votes, dictionary.tagset)
        seconds = time.process_time() - start
        single_source_pairs = describe_pairs(bible, bibles, {SINGLE_SOURCE: blocks[SINGLE_SOURCE]})
        treebank = read_lemmas(data, name, bible)
        return cls(text, pairs, single_source_pairs, treebank, gold_lemmas(text, treebank), seconds)

    def pair_choices(self) -> list[Choices]:
        """Return the pairs whose forms both have a gold lemma."""
        lemma_ids = torch.full((len(self.text.words),), -1)
        lemma_ids[list(self.lemmas)] = intern(self.lemmas.values())[1]
        return [
            Choices.binary(features, (lemma_ids[forms] >= 0).all(0), lemma_ids[forms].diff(dim=0)[0] == 0)
            for forms, features, *_ in (self.pairs, self.single_source_pairs)
        ]

    def lexemes(self, weights: Weights, pairs: Pairs | None = None) -> Lexemes:
        """Find the lexemes by these weights."""
        return Lexemes(self.text.words, group_forms(self.text, pairs or self.pairs, weights))

    def unseen_forms(self) -> list[tuple[str, str]]:
        """List the treebank's forms that the Bible lacks, with their lemmas."""
        seen = set(map(plain, self.text.words))
        return [entry for form, entry in self.treebank.items() if form not in seen]

    def lemmas_by_head(self, lexemes: Lexemes) -> dict[int, set[str]]:
        """Return the gold lemmas of each lexeme's forms, if any of them has one."""
        heads = lexemes.heads.tolist()
        found: dict[int, set[str]] = {}
        for word, lemma in self.lemmas.items():
            found.setdefault(heads[word], set()).add(lemma)
        return found

    def unseen_choices(self, lexemes: Lexemes) -> Choices:
        """Return the matches of unseen forms with lexemes that have a gold lemma."""
        keys, lemmas = zip(*self.unseen_forms(), strict=True)
        known = self.lemmas_by_head(lexemes)
        forms, heads, features = lexemes.stem_index.match(keys)
        matches = list(zip(forms.tolist(), heads.tolist(), strict=True))
        is_known = torch.tensor([head in known for _, head in matches])
        is_right = torch.tensor([lemmas[form] in known.get(head, ()) for form, head in matches])
        return Choices.binary(features, is_known, is_right)


def partner_choices(gloss_set: GlossSet) -> Choices:
    """Return each annotated word's choice among the words of its translation, unless the right one is not there."""
    written = read_first_bible(gloss_set.inputs)
    own, other = link_bibles(gloss_set.inputs, written, read_other_bible(gloss_set.inputs, written))
    gold = [word for word in gloss_set.gold(written) if word.token is not None]
    starts = other.text.map_words(lambda word: plain(word)[:COMPARED_LETTERS])
    tokens = torch.tensor([word.token for word in gold])
    wanted = torch.full_like(own.lexemes, -1)
    wanted[tokens] = look_up((word.wanted or "" for word in gold), starts.word_ids, CPU)
    is_annotated = torch.zeros_like(wanted, dtype=torch.bool).index_fill_(0, tokens, True)

    model = PartnerModel(own, other)
    cells = Cells(*map(torch.cat, zip(*model.cells(is_annotated), strict=True)))
    is_right = starts.tokens[cells.partners] == wanted[cells.tokens]
    is_usable = torch.zeros_like(is_annotated).index_fill_(0, cells.tokens[is_right], True)
    is_usable[[word.token for word in gold if word.wanted is None]] = True
    kept = is_usable[cells.tokens]
    cells = Cells(cells.tokens[kept], cells.partners[kept])
    return Choices(model.features(cells), cells.tokens.unique(return_inverse=True)[1], is_right[kept])


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """Describe the command line."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the benchmark data: see docs/results.md")
    parser.add_argument("run", type=Path, help="the out folder of a finished train")
    parser.add_argument("--out", type=Path, default=Path("runs/lexicon"), help="the glossed Bibles are written here")
    return parser


def main() -> None:
    """Fit the three models."""
    options = make_parser(__doc__).parse_args()
    run = StoredRun(options.run, CPU)
    languages = [Language.of(options.data, run, name) for name in LEXEME_BENCHMARK]
    pairs = fit([choices for language in languages for choices in language.pair_choices()])
    unseen = fit([language.unseen_choices(language.lexemes(pairs)) for language in languages])
    shipped.PAIR_WEIGHTS.update(pairs)  # The glosses rest on the lexemes.
    sets = [GlossSet(options.data, name, options.out, run.config["cache"]) for name in GLOSS_SETS]
    partners = fit(list(map(partner_choices, sets)))

    content = '"""The weights of the three regressions. scripts/fit_lexicon.py writes this file."""\n'
    for name, weights in (("PAIR", pairs), ("UNSEEN", unseen), ("PARTNER", partners)):
        content += f"\n{name}_WEIGHTS = {json.dumps(weights, indent=4).removesuffix(chr(10) + '}')},\n}}\n"
    Path(shipped.__file__).write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main()
