"""A log of what a model does, by category, layer and decode step."""

from __future__ import annotations

import contextlib
import difflib
import warnings
from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

from tablab.debug import _values
from tablab.debug._display import Displayed, Table, View, show
from tablab.debug._health import MAX_ABS, issues_of
from tablab.debug._inspect import Inspection, inspect
from tablab.debug._masks import without_mask
from tablab.debug._trace_sources import DeviceSource, ModelSource, ReadBack
from tablab.debug._watching import unwatched, watching

CATEGORIES = (
    "loader",
    "kernels",
    "embed",
    "attn",
    "ffn",
    "kv",
    "logits",
    "sample",
    "buffers",
    "perf",
    "energy",
    "layers",
)
PRESETS: dict[str, dict[str, Any]] = {
    "quick": {"categories": ("embed", "logits", "sample"), "max_decode_steps": 3},
    "layers": {"categories": ("embed", "attn", "ffn", "layers", "logits")},
    "attention": {"categories": ("attn", "kv")},
    "full": {"categories": ("all",)},
    "perf": {"categories": ("perf", "buffers")},
    "kernel_step": {"categories": ("kernels",), "kernel_step": True},
}


@dataclass(frozen=True)
class TraceEntry:
    """One line of a trace. Arrays in `data` were replaced by their `Inspection`."""

    category: str
    message: str
    layer: int | None
    step: int
    data: Any
    issues: list[str]

    def __str__(self) -> str:
        layer = "" if self.layer is None else f" layer {self.layer}"
        parts = (
            f"[{self.category}] step {self.step}{layer}: {self.message}",
            _describe(self.data),
            *self.issues,
        )
        return " | ".join(filter(None, parts))


def _describe(data: Any) -> str:
    if isinstance(data, dict):
        return ", ".join(f"{key}: {_describe(value)}" for key, value in data.items())
    if isinstance(data, list):
        return "; ".join(map(_describe, data))
    return "" if data is None else show(data)


def _summarise(data: Any, found: list[ReadBack]) -> Any:
    """Replace arrays by their statistics, so that the history holds no GPU memory."""
    if isinstance(data, dict):
        return {key: _summarise(value, found) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [_summarise(item, found) for item in data]
    if isinstance(data, Inspection):
        data = ReadBack(None, data)
    elif _values.is_array(data):
        with unwatched():
            data = ReadBack(data, inspect(data))
    if isinstance(data, ReadBack):
        found.append(data)
        return data.inspection
    return data


def _check_spelling(names: list[str], may_be_preset: bool) -> None:
    """Any name can be a category of one's own, so only a near miss is taken for a slip."""
    for name in (name.removeprefix("-") for name in names):
        if name in (*CATEGORIES, "all"):
            continue
        presets = difflib.get_close_matches(name.lower(), PRESETS, 1, 0.78)
        if presets and may_be_preset and names == [name]:
            raise ValueError(
                f"there is no preset {name!r}: did you mean {presets[0]!r}? For a category of your "
                f"own, pass [{name!r}]"
            )
        if near := difflib.get_close_matches(name.lower(), CATEGORIES, 1, 0.75) or presets:
            warnings.warn(
                f"{name!r} is taken for a category of your own. Did you mean {near[0]!r}?",
                stacklevel=3,
            )


def _names(categories: str | Iterable[str]) -> list[str]:
    if isinstance(categories, str):
        return categories.replace(",", " ").split()
    return list(categories)


class Tracer(Displayed):
    """The type of `debug.trace`. Call it, or `enable`, to start; it is a context manager."""

    categories = CATEGORIES
    presets = tuple(PRESETS)

    def __init__(self) -> None:
        self.enabled = False
        self.step = 0
        self.first_issue: TraceEntry | None = None
        self._first_mask: TraceEntry | None = None
        self._counts: Counter[str] = Counter()
        self._included: set[str] = set()
        self._entries: deque[TraceEntry] = deque(maxlen=1000)
        self._models: dict[Any, ModelSource] = {}
        self._running = contextlib.ExitStack()

    def enable(
        self,
        categories: str | Iterable[str] | None = None,
        *,
        preset: str | None = None,
        model: Any = None,
        layers: Iterable[int] | None = None,
        max_decode_steps: int | None = None,
        history: int = 1000,
        max_abs: float = MAX_ABS,
        echo: bool = False,
    ) -> Self:
        """Start a fresh trace of some categories, or of a preset; by default of everything.

        "all" stands for every category, and "-kv" takes one out again. `model` is attached until
        `disable`. Step 0 is the prompt, so `max_decode_steps=n` keeps steps 0 to n. The last
        `history` entries are kept, and `echo` prints each as it comes.
        """
        if (
            preset is None
            and isinstance(categories, str)
            and categories.replace(" ", "_") in PRESETS
        ):
            preset, categories = categories, None
        settings = PRESETS.get((preset or "full").replace(" ", "_"))
        if settings is None:
            raise ValueError(f"unknown preset {preset!r}; the presets are {', '.join(PRESETS)}")
        if history < 1:
            raise ValueError(f"history must be at least 1, but is {history}")
        source = None if model is None or model in self._models else ModelSource(self, model)
        names = _names(() if categories is None else categories)
        _check_spelling(names, may_be_preset=isinstance(categories, str) and preset is None)
        self.disable()
        if preset is not None or all(name.startswith("-") for name in names):
            names += settings["categories"]
        self._included = {name for name in names if not name.startswith("-")}
        self._excluded = {name[1:] for name in names if name.startswith("-")}
        self._layers = None if layers is None else frozenset(layers)
        self._last_step = (
            settings.get("max_decode_steps") if max_decode_steps is None else max_decode_steps
        )
        self._max_abs = max_abs
        self._echo = echo
        self._entries = deque(maxlen=history)
        self.clear()
        self.enabled = True
        if self.wants("kernels") or self.wants("buffers"):
            self._running.enter_context(
                watching(DeviceSource(self, settings.get("kernel_step", False)))
            )
        if source is not None:
            self._models[model] = source
            self._running.callback(self.detach, model)
        for attached in self._models.values():
            attached.install()
        return self

    __call__ = enable

    def disable(self) -> None:
        """Stop, and take every hook off. The history stays."""
        try:
            self._running.close()
        finally:
            self.enabled = False
            for source in self._models.values():
                source.remove()

    def __enter__(self) -> Self:
        return self if self.enabled else self.enable()

    def __exit__(self, *exception: object) -> None:
        self.disable()

    def attach(self, model: Any) -> Self:
        """Trace the layers of an `nn.Module` whenever tracing is on. Each call of it is a step."""
        if model not in self._models:
            self._models[model] = ModelSource(self, model)
            if self.enabled:
                self._models[model].install()
        return self

    def detach(self, model: Any) -> None:
        """Undo `attach`."""
        if (source := self._models.pop(model, None)) is not None:
            source.remove()

    def next_step(self) -> None:
        """Count a decode step, where no attached model does."""
        self.step += 1

    def wants(self, category: str, layer: int | None = None) -> bool:
        """Whether `log` would keep such an entry now."""
        return (
            self.enabled
            and (category in self._included or "all" in self._included)
            and category not in self._excluded
            and (layer is None or self._layers is None or layer in self._layers)
            and (self._last_step is None or self.step <= self._last_step)
        )

    def log(
        self, category: str, message: str, *, layer: int | None = None, data: Any = None
    ) -> None:
        """Add an entry under any category. Nothing is computed unless the entry is wanted."""
        if not self.enabled or not self.wants(category, layer):
            return
        found: list[ReadBack] = []
        data = _summarise(data, found)
        issues, has_mask = [], False
        for each in found:
            if own := self._issues_of(each.inspection):
                is_mask = not self._issues_of(without_mask(each.values, each.inspection))
                has_mask |= is_mask
                issues += [] if is_mask else own
        entry = TraceEntry(category, message, layer, self.step, data, issues)
        self._entries.append(entry)
        self._counts[category] += 1
        if has_mask and self._first_mask is None:
            self._first_mask = entry
        if issues and self.first_issue is None:
            self.first_issue = entry
        if self._echo:
            print(entry)

    def _issues_of(self, found: Inspection) -> list[str]:
        """Tensors of zeros are common inside healthy models."""
        return [
            each for each in issues_of(found, self._max_abs) if not each.startswith("all zeros")
        ]

    def history(self, category: str | None = None, *, layer: int | None = None) -> list[TraceEntry]:
        """The entries kept, oldest first."""
        return [
            e for e in self._entries if category in (None, e.category) and layer in (None, e.layer)
        ]

    def clear(self) -> None:
        """Empty the history and go back to step 0."""
        self._entries.clear()
        self._counts.clear()
        self.first_issue = self._first_mask = None
        self.step = 0
        for source in self._models.values():
            source.has_run = False

    def _view(self) -> View:
        rows = [
            (e.step, e.category, e.layer, e.message, " | ".join([_describe(e.data), *e.issues]))
            for e in self._entries
        ]
        notes = [f"first issue: {self.first_issue}"] if self.first_issue else []
        if self._first_mask:
            notes.append(f"first taken for a mask, and so for no issue: {self._first_mask}")
        if unused := self._included - {*CATEGORIES, "all", *self._counts}:
            notes.append(
                f"nothing was logged under {', '.join(sorted(unused))}; the presets are "
                f"{', '.join(PRESETS)}"
            )
        total = self._counts.total()
        kept = f"the last {len(rows):,} of " if len(rows) < total else ""
        notable = [place for place, entry in enumerate(self._entries) if entry.issues]
        return View(
            f"Trace ({'on' if self.enabled else 'off'}), {kept}{total:,} entries",
            False if self.first_issue else None,
            notes,
            [Table(["step", "category", "layer", "message", "data"], rows, notable)],
        )


trace = Tracer()
