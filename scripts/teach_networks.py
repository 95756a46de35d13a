"""Pretrain the default tagger's networks: one on all the training languages, and one without each fold of them.

    python scripts/teach_networks.py DATA
    python scripts/teach_networks.py DATA --teachers mine.tsv --out mine.safetensors

DATA has the folders bibles/ and treebanks/. With no options, this makes the networks that the package ships. For your
own, copy bibletensor/taggers/stacked/weights/teachers.tsv, and give the result to `train` as tagger.network=FILE.
A row of that table names a language with a Bible, its file of tags, whether it also votes on the others, and its fold.
It may also give a weight, which says how often its examples are drawn.
"""

from pathlib import Path

from training_languages import argument_parser, open_training_set

from bibletensor.runtime.digests import seeded
from bibletensor.taggers.stacked.network_file import SHIPPED_NETWORKS, PretrainedNetwork, write_networks
from bibletensor.taggers.stacked.pretraining import pretrain


def main() -> None:
    """Train the networks, and write them to one file."""
    parser = argument_parser(__doc__)
    parser.add_argument("--out", type=Path, default=SHIPPED_NETWORKS)
    options = parser.parse_args()
    networks = []
    with open_training_set(options) as training:
        context = training.features.context
        for group in context.executor.monitor.track("Pretraining", training.groups, len(training.groups)):
            network = pretrain(training.members(group), seeded(context.cache.device, context.settings.seed))
            networks.append(PretrainedNetwork(network, training.languages(group)))
    write_networks(options.out, networks)
    print(f"{len(networks)} networks are in {options.out}")


if __name__ == "__main__":
    main()
