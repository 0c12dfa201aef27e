"""Programs import this for an optional export, which needs real PyTorch."""

from typing import Any, NoReturn


def export(*args: Any, **kwargs: Any) -> NoReturn:
    raise NotImplementedError(
        "tablab has no torch.onnx.export. Save the weights with torch.save and export in PyTorch"
    )


def is_in_onnx_export() -> bool:
    return False
