"""Fit how far to trust an encoder: once from all the teachers, and once without each fold of them.

    python scripts/teach_trust.py DATA

DATA has the folders bibles/ and treebanks/. The teachers that do not vote are cut into two halves. The voters and one
half teach a network and a probe, and the other half shows how right each of those is in a language that it has not met.
"""

import json
from collections.abc import Iterator

import torch
from classroom import Classroom, argument_parser, open_classroom

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import NO_TAG
from bibletensor.runtime.cache import seeded
from bibletensor.runtime.files import write_atomically
from bibletensor.taggers.encoder.loading import EncoderName, identify
from bibletensor.taggers.protocol import no_log
from bibletensor.taggers.stacked.learner import with_bible_model
from bibletensor.taggers.stacked.lessons import teach
from bibletensor.taggers.stacked.network import Network
from bibletensor.taggers.stacked.probing.learning import SOURCE_TOKENS, Prober
from bibletensor.taggers.stacked.probing.trust import (
    LEAST_AGREEMENT,
    OPINIONS,
    SHIPPED_TRUST,
    SIGNALS,
    TrustLesson,
    fit_trust,
    trust_signals,
)
from bibletensor.taggers.stacked.tagger import Stacked
from bibletensor.taggers.stacked.teaching import Played

LESSON_TOKENS = 2500


def trust_lesson(
    classroom: Classroom, name: str, played: Played, network: Network, prober: Prober
) -> TrustLesson | None:
    """Tag a sample of a teacher's treebank in each of the ways. There is no lesson if the encoder does not know it."""
    shared = classroom.shared
    generator = seeded(shared.cache.device, shared.seed, name)
    bible = shared.tensor.bibles[name].text
    light, _ = with_bible_model(Stacked(UD, played.evidence, network), bible, played.mean_votes, generator, no_log)
    unweighted = torch.zeros(len(SIGNALS), len(OPINIONS), device=light.device)
    opinion = prober.fit(name, light, unweighted, generator, no_log)
    if opinion.agreement < LEAST_AGREEMENT:
        return None
    gold = classroom.treebanks[name].sample(LESSON_TOKENS)
    reading = light.read(gold.text)
    probed = opinion.probe(prober.encode(gold.text))
    opinions = torch.cat([light.weigh(reading)[:, None], probed.probabilities], 1)
    signals = trust_signals(opinion.agreement, probed.pieces, reading.features.traits[gold.text.tokens])
    is_free = ~reading.features.is_ruled[gold.text.tokens] & (gold.tags != NO_TAG)
    return TrustLesson(opinions[is_free], signals[is_free], gold.tags[is_free])


def trust_lessons(classroom: Classroom, names: list[str], encoder: EncoderName) -> Iterator[TrustLesson | None]:
    """Give a lesson for each of these teachers that does not vote."""
    shared = classroom.shared
    played = {name: classroom.teaching.play(name, names) for name in names}
    lessons = {name: classroom.teaching.lessons(name, played[name]) for name in names}
    others = [name for name in names if name not in shared.sources]
    for half in (others[::2], others[1::2]):
        rest = [name for name in names if name not in half]
        network = teach([lesson for name in rest for lesson in lessons[name]], seeded(shared.cache.device, shared.seed))
        sizes = {name: SOURCE_TOKENS if name in shared.sources else LESSON_TOKENS for name in rest}
        samples = {name: classroom.treebanks[name].sample(tokens) for name, tokens in sizes.items()}
        prober = Prober(shared, encoder, samples, classroom.executor.monitor)
        yield from (trust_lesson(classroom, name, played[name], network, prober) for name in half)


def main() -> None:
    """Fit the weights, and write them to one file."""
    parser = argument_parser(__doc__, SHIPPED_TRUST)
    parser.add_argument("--encoder", default="FacebookAI/xlm-roberta-base")
    options = parser.parse_args()
    encoder = identify(options.encoder)
    fits = []
    with open_classroom(options) as classroom:
        for names in classroom.groups():
            trust = fit_trust(list(filter(None, trust_lessons(classroom, names, encoder))), UD)
            weights = dict(zip(SIGNALS, trust.double().round(decimals=3).tolist(), strict=True))
            fits.append({"teachers": " ".join(sorted(classroom.languages(names))), "weights": weights})
    write_atomically(options.out, "[\n{}\n]\n".format(",\n".join(map(json.dumps, fits))).encode())
    print(f"{len(fits)} fits are in {options.out}")


if __name__ == "__main__":
    main()
