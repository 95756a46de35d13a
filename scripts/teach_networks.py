"""Teach the default tagger's networks: one from all the teachers, and one without each fold of them.

    python scripts/teach_networks.py DATA
    python scripts/teach_networks.py DATA --teachers mine.tsv --out mine.safetensors

DATA has the folders bibles/ and treebanks/. With no options, this makes the networks that the package ships. For your
own, copy bibletensor/taggers/stacked/weights/teachers.tsv, and give the result to `train` as tagger.network=FILE.
A row of that table names a language with a Bible, its file of tags, whether it also votes on the others, and its fold.
"""

from classroom import argument_parser, open_classroom

from bibletensor.taggers.protocol import no_log
from bibletensor.taggers.stacked.shipped import SHIPPED_NETWORKS, TaughtNetwork, write_networks


def main() -> None:
    """Teach the networks, and write them to one file."""
    options = argument_parser(__doc__, SHIPPED_NETWORKS).parse_args()
    with open_classroom(options) as classroom:
        networks = [
            TaughtNetwork(classroom.teaching.teach(names, no_log), classroom.languages(names))
            for names in classroom.groups()
        ]
    write_networks(options.out, networks)
    print(f"{len(networks)} networks are in {options.out}")


if __name__ == "__main__":
    main()
