"""Fit how far to trust an encoder: once from all the teachers, and once without each fold of them.

    python scripts/teach_trust.py DATA

DATA has the folders bibles/ and treebanks/. Run scripts/teach_networks.py first, since the teachers are tagged with
those networks. The voters train the probe, and the other teachers show how right it is beside the light tagger.
"""

import json
from collections.abc import Iterator

import torch
from classroom import Classroom, argument_parser, open_classroom

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import NO_TAG
from bibletensor.runtime.cache import seeded
from bibletensor.runtime.files import write_atomically
from bibletensor.taggers.encoder.loading import identify
from bibletensor.taggers.protocol import no_log
from bibletensor.taggers.stacked.learner import with_bible_model
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.probing.learning import Prober
from bibletensor.taggers.stacked.probing.trust import (
    LEAST_AGREEMENT,
    OPINIONS,
    SHIPPED_TRUST,
    SIGNALS,
    TrustLesson,
    fit_trust,
    trust_signals,
)
from bibletensor.taggers.stacked.shipped import SHIPPED_NETWORKS, read_networks
from bibletensor.taggers.stacked.tagger import Stacked

LESSON_TOKENS = 2500


def lessons(classroom: Classroom, prober: Prober, names: list[str], network: Network) -> Iterator[TrustLesson]:
    """Give a lesson for each of these teachers that does not vote, and that the encoder knows."""
    shared = classroom.shared
    device = shared.cache.device
    unweighted = torch.zeros(len(SIGNALS), len(OPINIONS), device=device)
    for name in names:
        if name in shared.sources:
            continue
        generator = seeded(device, shared.seed, name)
        played = classroom.teaching.play(name, names)
        bible = shared.tensor.bibles[name].text
        light, _ = with_bible_model(Stacked(UD, played.evidence, network), bible, played.mean_votes, generator, no_log)
        opinion = prober.fit(name, light, names, unweighted, generator, no_log)
        if opinion.agreement < LEAST_AGREEMENT:
            continue
        gold = classroom.treebanks[name].sample(LESSON_TOKENS)
        reading = light.read(gold.text)
        probed = opinion.probe(prober.encode(gold.text))
        opinions = torch.cat([light.weigh(reading)[:, None], probed.probabilities], 1)
        signals = trust_signals(opinion.agreement, probed.pieces, reading.features.traits[gold.text.tokens])
        is_free = ~reading.features.is_ruled[gold.text.tokens] & (gold.tags != NO_TAG)
        yield TrustLesson(opinions[is_free], signals[is_free], gold.tags[is_free])


def main() -> None:
    """Fit the weights, and write them to one file."""
    parser = argument_parser(__doc__, SHIPPED_TRUST)
    parser.add_argument("--encoder", default="FacebookAI/xlm-roberta-base")
    options = parser.parse_args()
    fits = []
    with open_classroom(options) as classroom:
        prober = Prober(classroom.shared, identify(options.encoder), classroom.executor.monitor)
        networks = read_networks(SHIPPED_NETWORKS, classroom.executor.device)
        for names, taught in zip(classroom.groups(), networks, strict=True):
            assert taught.teachers == classroom.languages(names), "The networks had other teachers."
            trust = fit_trust(list(lessons(classroom, prober, names, taught.network)), UD)
            weights = dict(zip(SIGNALS, trust.double().round(decimals=3).tolist(), strict=True))
            fits.append({"teachers": " ".join(sorted(taught.teachers)), "weights": weights})
    write_atomically(options.out, "[\n{}\n]\n".format(",\n".join(map(json.dumps, fits))).encode())
    print(f"{len(fits)} fits are in {options.out}")


if __name__ == "__main__":
    main()
