"""TensorBoard needs a server and gRPC. Here the page shows the logs, by `%tensorboard`."""

from __future__ import annotations

from typing import Any

from tablab._standins.tensorboard import notebook

__all__ = ["notebook"]
# The release that reads what `torch.utils.tensorboard` writes, in the tests.
__version__ = "2.22.0"


def load_ipython_extension(shell: Any) -> None:
    shell.register_magic_function(notebook.start, "line", "tensorboard")
