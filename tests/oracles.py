"""Slow, literal versions of the tensor code, for tests to hold it to."""

import math
from collections import Counter, defaultdict
from itertools import pairwise, product

import torch
from hypothesis import strategies as st
from scipy.stats import chisquare

from bibletensor.corpus.text import TaggedText

seeds = st.integers(0, 10_000)
ragged_lengths = st.lists(st.integers(0, 4), min_size=1, max_size=5)


def tagged(*sentences, tagset=None):
    """From strings such as `the/DET dog/NOUN barks/_`."""
    pairs = [[token.rsplit("/", 1) for token in sentence.split()] for sentence in sentences]
    return TaggedText.from_sentences([[(w, None if t == "_" else t) for w, t in pair] for pair in pairs], tagset)


def random_chain(lengths, order, seed, tags=3):
    """Log emissions with some tags forbidden, log transitions, and offsets."""
    generator = torch.Generator().manual_seed(seed)
    emissions = torch.randn(sum(lengths), tags, generator=generator, dtype=torch.float64)
    forbidden = torch.rand(emissions.shape, generator=generator) < 0.3
    emissions[forbidden & ~forbidden.all(1, keepdim=True)] = -math.inf
    transitions = torch.randn([tags + 1] * (order + 1), generator=generator, dtype=torch.float64)
    return emissions, transitions, torch.tensor([0, *lengths]).cumsum(0)


def path_steps(path, order, boundary):
    padded = [*[boundary] * order, *path, boundary]
    return [tuple(padded[start : start + order + 1]) for start in range(len(path) + 1)]


def path_scores(emissions, transitions):
    """Every path of one sentence, with its log score."""
    tags = emissions.shape[1]
    return {
        path: sum(float(emissions[token, tag]) for token, tag in enumerate(path))
        + sum(float(transitions[step]) for step in path_steps(path, transitions.ndim - 1, tags))
        for path in product(range(tags), repeat=len(emissions))
    }


def spans(offsets):
    return [slice(start, end) for start, end in pairwise(offsets.tolist()) if end > start]


def diagonal_prior(j, m, n, tension):
    weights = [math.exp(-tension * abs((i + 1) / n - (j + 1) / m)) for i in range(n)]
    return [weight / sum(weights) for weight in weights]


def plain_ibm2(sources, targets, settings):
    """Each target token's posteriors (null first), the log likelihoods and the tensions."""
    pairs = [(source, target) for source, target in zip(sources, targets, strict=True) if source and target]
    words = {word for _, target in pairs for word in target}
    table = defaultdict(lambda: 1 / len(words))
    tension = settings.tension
    null = settings.null_probability
    likelihoods = []
    tensions = []

    def exp_digamma(value):
        return float(torch.tensor(value, dtype=torch.float64).digamma().exp())

    for iteration in range(settings.iterations):
        counts = defaultdict(Counter)
        posteriors = []
        likelihood = 0
        gradient = 0
        mass = 0
        for source, target in pairs:
            for j, word in enumerate(target):
                prior = diagonal_prior(j, len(target), len(source), tension)
                weights = [null * table[None, word]]
                weights += [(1 - null) * p * table[given, word] for p, given in zip(prior, source, strict=True)]
                posterior = [weight / sum(weights) for weight in weights]
                posteriors.append(posterior)
                likelihood += math.log(sum(weights))
                for given, share in zip([None, *source], posterior, strict=True):
                    counts[given][word] += share
                for i, p in enumerate(prior):
                    distance = abs((i + 1) / len(source) - (j + 1) / len(target))
                    gradient += distance * ((1 - posterior[0]) * p - posterior[i + 1])
                mass += 1 - posterior[0]
        likelihoods.append(likelihood / len(posteriors))
        tensions.append(tension)
        if settings.learn_tension and iteration > 0:
            tension = round(min(14, max(0.1, tension + 20 * gradient / mass)), 3)
        for given, row in counts.items():
            for word, count in row.items():
                if settings.variational_bayes:
                    total = row.total() + settings.alpha * len(row)
                    table[given, word] = max(1e-24, exp_digamma(count + settings.alpha) / exp_digamma(total))
                else:
                    table[given, word] = count / row.total()
    return posteriors, likelihoods, tensions


def plain_symmetrise(forward, reverse, mode):
    """One sentence's links, from two sets of (source, target)."""
    if not mode.startswith("grow"):
        plain = {"forward": forward, "reverse": reverse, "intersect": forward & reverse, "union": forward | reverse}
        return plain[mode]
    links = forward & reverse
    size = None

    def free_ends(i, j):
        return all(i != a for a, _ in links) + all(j != b for _, b in links)

    while len(links) != size:
        size = len(links)
        for i, j in sorted(forward | reverse):
            if free_ends(i, j) and any((i + a, j + b) in links for a, b in product((-1, 0, 1), repeat=2)):
                links.add((i, j))
    if "final" in mode:
        least_free_ends = 2 if mode.endswith("-and") else 1
        for i, j in sorted(forward) + sorted(reverse):
            if free_ends(i, j) >= least_free_ends:
                links.add((i, j))
    return links


def fits(observed, log_weights):
    """Whether independent draws pass a chi-square test at the 0.1% level. Rare outcomes are pooled."""
    keys = list(log_weights)
    expected = torch.tensor([log_weights[key] for key in keys], dtype=torch.float64).softmax(0) * observed.total()
    seen = torch.tensor([observed[key] for key in keys], dtype=torch.float64)
    if seen.sum() < observed.total() or seen[expected == 0].any():
        return False
    rare = expected < 10
    seen, expected = (torch.cat([values[~rare], values[rare].sum()[None] + 1]) for values in (seen, expected))
    return chisquare(seen, expected).pvalue > 0.001
