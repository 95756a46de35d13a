"""Fit the gate that joins an encoder with the tagger: once to all the training languages, and once without each fold.

    python scripts/fit_gates.py DATA

DATA has the folders bibles/ and treebanks/. The languages that do not vote are cut into two halves. The voters and one
half train a network and a probe, and the other half shows how right each of those is in a language that it has not met.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import torch
from training_languages import TrainingSet, argument_parser, open_training_set

from bibletensor.corpus.tagsets import UD
from bibletensor.corpus.text import NO_TAG, TaggedText
from bibletensor.pipeline.encoding import TREEBANK_TOKENS, Probes
from bibletensor.pipeline.targets import Group
from bibletensor.runtime.digests import seeded
from bibletensor.runtime.files import write_atomically
from bibletensor.taggers.encoder.loading import EncoderName, identify
from bibletensor.taggers.stacked.ensemble import Ensemble
from bibletensor.taggers.stacked.gating import (
    LEAST_AGREEMENT,
    SHIPPED_GATES,
    SIGNALS,
    GateExamples,
    fit_gate,
    gate_signals,
)
from bibletensor.taggers.stacked.inputs import TextInputs
from bibletensor.taggers.stacked.learner import fit_ensemble, with_self_training
from bibletensor.taggers.stacked.pretraining import pretrain
from bibletensor.taggers.stacked.tagger import Stacked

SAMPLE_TOKENS = 2500


def examples_of(gold: TaggedText, tagger: Stacked, ensemble: Ensemble, probes: Probes) -> GateExamples:
    """Tag a sample of a treebank with both experts."""
    inputs = TextInputs.of(gold.text, tagger.tables)
    probed = ensemble.probe(probes.encode(gold.text))
    experts = torch.cat([tagger.logits(gold.text, inputs).softmax(1)[:, None], probed.probabilities], 1)
    signals = gate_signals(ensemble.agreement, probed.pieces, inputs.features, gold.text.tokens)
    is_kept = inputs.targets(gold)[inputs.token_positions] != NO_TAG
    return GateExamples(experts[is_kept], signals[is_kept], gold.tags[is_kept])


def held_out_examples(training: TrainingSet, group: Group, encoder: EncoderName) -> Iterator[GateExamples]:
    """Give examples for each language of a group that does not vote, if the encoder knows it."""
    context = training.features.context
    shared = training.features.shared
    generator = seeded(context.cache.device, context.settings.seed)
    members = dict(zip(group, training.members(group), strict=True))
    others = [name for name in group if name not in shared.sources]
    for half in filter(None, (others[::2], others[1::2])):
        rest = [name for name in group if name not in half]
        network = pretrain((members[name] for name in rest), generator)
        sizes = {name: TREEBANK_TOKENS if name in shared.sources else SAMPLE_TOKENS for name in rest}
        samples = {name: training.treebanks[name].sample(tokens) for name, tokens in sizes.items()}
        probes = Probes(encoder, samples, shared.languages, context.cache, context.settings.seed)
        for name in half:
            bible = shared.tensor.bibles[name]
            votes = training.features.vote_on_tags(shared.tensor, name, shared.source_voters(name, group))
            tagger, _ = with_self_training(Stacked(members[name].features, network), bible, votes, generator)
            ensemble = fit_ensemble(tagger, probes.encode_bible(name, bible.text), gate=torch.empty(0))
            if ensemble.agreement >= LEAST_AGREEMENT:
                yield examples_of(training.treebanks[name].sample(SAMPLE_TOKENS), tagger, ensemble, probes)


def main() -> None:
    """Fit the gates, and write them to one file."""
    parser = argument_parser(__doc__)
    parser.add_argument("--out", type=Path, default=SHIPPED_GATES)
    parser.add_argument("--encoder", default="FacebookAI/xlm-roberta-base")
    options = parser.parse_args()
    encoder = identify(options.encoder)
    fits = []
    with open_training_set(options) as training:
        for group in training.features.context.executor.monitor.track("Gates", training.groups, len(training.groups)):
            gate = fit_gate(list(held_out_examples(training, group, encoder)), UD)
            weights = dict(zip(SIGNALS, gate.double().round(decimals=3).tolist(), strict=True))
            fits.append({"languages": " ".join(sorted(training.languages(group))), "weights": weights})
    write_atomically(options.out, "[\n{}\n]\n".format(",\n".join(map(json.dumps, fits))).encode())
    print(f"{len(fits)} gates are in {options.out}")


if __name__ == "__main__":
    main()
