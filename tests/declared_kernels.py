"""All the kernels. Importing a twin's module declares its kernel."""

from importlib import import_module
from pathlib import Path

import bibletensor
from bibletensor.runtime.kernels import KERNELS

__all__ = ["KERNELS"]

PACKAGE = Path(bibletensor.__file__).parent
for path in sorted(PACKAGE.rglob("*.py")):
    if "\n@fused(" in path.read_text(encoding="utf-8"):
        import_module(".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts))
