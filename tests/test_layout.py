import re
from pathlib import Path

import bibletensor

LAYERS = [
    "corpus",
    "alignment",
    "formats",
    "projection",
    "chain",
    "taggers",
    "evaluation",
    "pipeline",
    "reporting",
    "cli",
]


def test_a_package_imports_only_from_those_before_it_and_only_the_last_sees_hydra():
    for index, layer in enumerate(LAYERS[:-1]):
        later = "|".join(LAYERS[index + 1 :])
        for path in (Path(bibletensor.__file__).parent / layer).rglob("*.py"):
            assert not re.search(rf"(from|import) (hydra|omegaconf|bibletensor\.({later}))\b", path.read_text()), path
