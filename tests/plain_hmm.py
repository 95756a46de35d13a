"""The whole HMM aligner, written slowly and literally in Python's float64, for tests to hold the fast one to.

It shares no code with the package. A direction is named by its given language: 0 for the source, 1 for the target.
"""

import math
from collections import Counter, defaultdict
from itertools import product
from typing import NamedTuple

from oracles import diagonal_prior

LANGUAGES = (0, 1)
FARTHEST_JUMP = 40
JUMPS = range(-FARTHEST_JUMP, FARTHEST_JUMP + 1)


class Parameters(NamedTuple):
    discounted: dict  # (source word, target word) -> its discounted count
    totals: list  # [language] word -> its total count
    nulls: list  # [language] word -> t(word | null)
    jumps: list  # [given language] jump -> its weight


class Inference(NamedTuple):
    """What one direction believes about one verse."""

    posteriors: list  # [emitted position][given position]
    likelihood: float
    jumps: Counter


class PlainAlignment(NamedTuple):
    posteriors: list  # [verse] (source position, target position) -> the geometric mean of the two directions'
    log_likelihoods: list  # [direction][pass] per emitted token
    parameters: Parameters


def plain_stems(sentences, least):
    """Cut each word seen under `least` times to its longest beginning of 4 to 12 letters that is seen that often."""
    counts = Counter(word for sentence in sentences for word in sentence)

    def stem(word):
        if counts[word] >= least:
            return word
        for length in range(12, 4, -1):
            if sum(count for other, count in counts.items() if other[:length] == word[:length]) >= least:
                return word[:length]
        return word[:4]

    return [[stem(word) for word in sentence] for sentence in sentences]


def capped(jump):
    return max(-FARTHEST_JUMP, min(FARTHEST_JUMP, jump))


def infer_ibm2(emissions, nulls, tension):
    """Each emitted token picks a given position by the diagonal prior, whatever its neighbours pick."""
    posteriors = []
    likelihood = 1
    for j, (row, null) in enumerate(zip(emissions, nulls, strict=True)):
        prior = diagonal_prior(j, len(emissions), len(row), tension)
        weights = [chance * emission for chance, emission in zip(prior, row, strict=True)]
        total = sum(weights) + null
        posteriors.append([weight / total for weight in weights])
        likelihood *= total
    return Inference(posteriors, likelihood, Counter())


def infer_hmm(emissions, nulls, jump_weights):
    """Forward-backward without scaling, over the states (position, whether the token is linked to it)."""
    length = len(emissions)
    width = len(emissions[0])
    states = list(product(range(width), (True, False)))
    row_sums = {start: sum(jump_weights[capped(end - start)] for end in range(width)) for start in range(-1, width)}

    def move(start, end):
        return jump_weights[capped(end - start)] / row_sums[start]

    def emit(j, state):
        position, is_linked = state
        return emissions[j][position] if is_linked else nulls[j]

    def step(j, before, after):
        position, is_linked = after
        transition = move(before[0], position) if is_linked else float(before[0] == position)
        return transition * emit(j, after)

    alpha = [{state: move(-1, state[0]) * emit(0, state) for state in states}]
    for j in range(1, length):
        alpha.append({new: sum(alpha[-1][old] * step(j, old, new) for old in states) for new in states})
    beta = [{state: jump_weights[capped(width - state[0])] for state in states}]
    for j in range(length - 1, 0, -1):
        beta.insert(0, {old: sum(step(j, old, new) * beta[0][new] for new in states) for old in states})

    likelihood = sum(alpha[0][state] * beta[0][state] for state in states)
    posteriors = [[alpha[j][i, True] * beta[j][i, True] / likelihood for i in range(width)] for j in range(length)]
    jumps = Counter()
    for j, old, i in product(range(1, length), states, range(width)):
        jumps[capped(i - old[0])] += alpha[j - 1][old] * step(j, old, (i, True)) * beta[j][i, True] / likelihood
    return Inference(posteriors, likelihood, jumps)


def infer(verse, given, parameters, settings, model):
    """Run one direction of one model on one verse."""
    emitted = 1 - given

    def translation(given_word, emitted_word):
        pair = (given_word, emitted_word) if given == 0 else (emitted_word, given_word)
        return parameters.discounted[pair] / parameters.totals[given][given_word]

    linking = 1 - settings.null_probability
    emissions = [[linking * translation(other, word) for other in verse[given]] for word in verse[emitted]]
    nulls = [max(1e-8, settings.null_probability * parameters.nulls[emitted][word]) for word in verse[emitted]]
    if model in ("first", "ibm2"):
        return infer_ibm2(emissions, nulls, settings.tension / 4 if model == "first" else settings.tension)
    return infer_hmm(emissions, nulls, parameters.jumps[given])


def first_parameters(vocabularies):
    """Uniform translations, over each vocabulary and one spare word, and jumps that favour the next position."""
    sizes = [len(vocabulary) + 1 for vocabulary in vocabularies]
    return Parameters(
        discounted=defaultdict(lambda: 1),
        totals=[dict.fromkeys(vocabularies[language], sizes[1 - language]) for language in LANGUAGES],
        nulls=[dict.fromkeys(vocabularies[language], 1 / sizes[language]) for language in LANGUAGES],
        jumps=[{jump: (1 + abs(jump - 1)) ** -1.5 for jump in JUMPS}] * 2,
    )


def best_links(agreement):
    """Each token's best link, at half its weight. A tie goes to the leftmost partner."""
    counted = Counter()
    for language in LANGUAGES:
        for position in {link[language] for link in agreement}:
            links = sorted(link for link in agreement if link[language] == position)
            most = max(map(agreement.get, links))
            counted[next(link for link in links if agreement[link] >= most * (1 - 1e-9))] += most / 2
    return counted


def estimate_words(verses, agreements, vocabularies, jumps, is_first):
    """The M-step for the translations and the null words."""
    counts = Counter()
    totals = [dict.fromkeys(vocabulary, 1) for vocabulary in vocabularies]
    unlinked = [Counter(), Counter()]
    for verse, agreement in zip(verses, agreements, strict=True):
        for (i, j), share in (agreement if is_first else best_links(agreement)).items():
            counts[verse[0][i], verse[1][j]] += share
        for language in LANGUAGES:
            for position, word in enumerate(verse[language]):
                linked = sum(share for link, share in agreement.items() if link[language] == position)
                totals[language][word] += linked
                unlinked[language][word] += max(0, 1 - linked)
    discounted = defaultdict(lambda: 1e-6, {pair: max(1e-6, count**2 / (count + 1)) for pair, count in counts.items()})
    nulls = []
    for by_word in unlinked:
        whole = max(200, by_word.total()) + 0.001 * (len(by_word) + 1)
        nulls.append({word: (count + 0.001) / whole for word, count in by_word.items()})
    return Parameters(discounted, totals, nulls, jumps)


def estimate_jumps(inferences):
    """The M-step for one direction's jumps. The two outermost take their neighbours' counts."""
    counts = sum((inference.jumps for inference in inferences), Counter())
    smoothed = {jump: 1 + counts[max(1 - FARTHEST_JUMP, min(FARTHEST_JUMP - 1, jump))] for jump in JUMPS}
    return {jump: count / sum(smoothed.values()) + 0.003 for jump, count in smoothed.items()}


def agree(forward, reverse):
    """Each link's geometric mean of the two directions' posteriors."""
    links = product(range(len(reverse.posteriors)), range(len(forward.posteriors)))
    return {(i, j): math.sqrt(forward.posteriors[j][i] * reverse.posteriors[i][j]) for i, j in links}


def plain_hmm(sources, targets, settings):
    """Align the sentence pairs that have words on both sides."""
    verses = [verse for verse in zip(sources, targets, strict=True) if all(verse)]
    sides = [plain_stems(side, settings.stem_count) for side in zip(*verses, strict=True)]
    verses = list(zip(*sides, strict=True))
    vocabularies = [{word for sentence in side for word in sentence} for side in sides]
    parameters = first_parameters(vocabularies)
    log_likelihoods = [[], []]

    for model in ["first", *["ibm2"] * (settings.ibm2_iterations - 1), *["hmm"] * (settings.iterations - 1), "decode"]:
        directions = [[infer(verse, given, parameters, settings, model) for verse in verses] for given in LANGUAGES]
        for given, inferences in enumerate(directions):
            total = sum(math.log(inference.likelihood) for inference in inferences)
            log_likelihoods[given].append(total / sum(map(len, sides[1 - given])))
        agreements = [agree(forward, reverse) for forward, reverse in zip(*directions, strict=True)]
        if model != "decode":
            jumps = list(map(estimate_jumps, directions)) if model == "hmm" else parameters.jumps
            parameters = estimate_words(verses, agreements, vocabularies, jumps, is_first=model == "first")
    return PlainAlignment(agreements, log_likelihoods, parameters)
