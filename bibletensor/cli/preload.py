"""Importing this module loads all that a worker will need. The fork server does so once, for them all."""

import gc
from importlib import import_module

from bibletensor.runtime.collection import collect_seldom

collect_seldom()
for module in ("bibletensor.pipeline.train", "cloudpickle", "scipy.optimize", "scipy.sparse.csgraph"):
    import_module(module)
gc.freeze()  # A collection would copy each of these pages into each worker.
