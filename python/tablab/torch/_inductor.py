"""PyTorch's code generator, whose settings programs make. None of them changes anything here."""

from types import ModuleType as _ModuleType

from tablab.torch._aliases import add_submodules as _add_submodules

_add_submodules(__name__, {"config": _ModuleType(f"{__name__}.config")})


def list_options() -> list[str]:
    """The options that `torch.compile` acts on."""
    return []
