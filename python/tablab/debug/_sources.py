"""Shows the WGSL that an expression runs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from html import escape
from typing import Any

from tablab._gpu.watching import Dispatch, Watcher
from tablab.debug._watching import watching


@dataclass(frozen=True)
class KernelSource:
    """One kernel. Its name lists the ops that were fused into it."""

    name: str
    source: str


@dataclass(frozen=True, repr=False)
class FusedSources:
    """The distinct kernels of an expression, in the order of their first dispatch."""

    kernels: list[KernelSource]

    def __repr__(self) -> str:
        return (
            "\n".join(f"// {k.name}\n{k.source}" for k in self.kernels) or "// No GPU kernel ran."
        )

    def _repr_html_(self) -> str:
        state = " open" if len(self.kernels) == 1 else ""
        sections = [
            f"<details{state}><summary><code>{escape(k.name)}</code></summary><pre>{escape(k.source)}</pre></details>"
            for k in self.kernels
        ]
        return "".join(sections) or "<div>No GPU kernel ran.</div>"


class _Collector(Watcher):
    def __init__(self) -> None:
        self.kernels: dict[KernelSource, None] = {}

    def before(self, dispatch: Dispatch) -> None:
        self.kernels[KernelSource(dispatch.shader.name, dispatch.shader.source)] = None


def wgsl(function: Callable[..., Any], *args: Any, **kwargs: Any) -> FusedSources:
    """Run `function(*args, **kwargs)` and return the kernels that it took."""
    if not callable(function):
        raise TypeError("wgsl takes the expression as a function, as in wgsl(lambda: x * 2 + 1)")
    collector = _Collector()
    with watching(collector):
        # A result that nobody holds would never be computed.
        result = function(*args, **kwargs)
    del result
    return FusedSources(list(collector.kernels))
