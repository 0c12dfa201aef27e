"""Stand-ins for libraries that have no wasm build. In the kernel each one has its real name."""

from __future__ import annotations

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType

# The real torchvision and torchaudio, from packaging/torch_libraries.py. The kernel has them among
# its packages. What is compiled in them comes from this package's private folders.
_LIBRARIES = Path(__file__).parents[1] / "_assets" / "libraries"


class _AliasImporter:
    """Makes `import torch.nn` give the very module `tablab.torch.nn`, not a second copy."""

    def __init__(self, targets: dict[str, str]) -> None:
        self._targets = targets

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        head, dot, rest = name.partition(".")
        if head not in self._targets:
            return None
        real_name = self._targets[head] + dot + rest
        if rest and real_name.rpartition(".")[0] not in sys.modules:
            return None  # Its parent is a real package, as `google.protobuf` is.
        if real_name not in sys.modules and importlib.util.find_spec(real_name) is None:
            return None
        return ModuleSpec(name, self, loader_state=real_name)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


def names() -> dict[str, str]:
    """Each import name that is stood in for, and the module that does it."""
    own = (module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_")
    return {"torch": "tablab.torch", **{name: f"{__name__}.{name}" for name in own}}


def packages() -> set[str]:
    """The same, as pip spells them."""
    return {name.replace("_", "-") for name in names()}


def install() -> None:
    sys.meta_path.insert(0, _AliasImporter(names()))
    if _LIBRARIES.is_dir():
        sys.path.insert(0, str(_LIBRARIES))
