"""The pipeline cache: a bounded LRU of compiled shaders, keyed by whole source and layout."""

from __future__ import annotations

import warnings
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass
from operator import itemgetter
from typing import Literal, NamedTuple

from tablab._gpu.executor import Compilation
from tablab._gpu.stream import Batch

EventKind = Literal["hit", "miss", "compiled", "evicted", "error"]
_key_of = itemgetter(1, 2)


class Shader(NamedTuple):
    """WGSL with a `main` entry point. `access` has one letter for each storage binding:

    r  read only
    w  written afresh: what the buffer held before does not matter
    u  updated in place, or written in part
    f  the device's fault record (shaders/lib/faults.wgsl); last, and bound for the caller
    """

    name: str
    source: str
    access: str


@dataclass(frozen=True)
class PipelineEvent:
    kind: EventKind
    name: str
    source: str
    milliseconds: float | None = None
    error: str | None = None


@dataclass(frozen=True)
class PipelineStats:
    hits: int
    misses: int
    compilations: int
    evictions: int
    errors: int
    size: int
    capacity: int
    compile_seconds: float

    @property
    def hit_rate(self) -> float:
        return self.hits / (self.hits + self.misses) if self.hits else 0.0


class PipelineCache:
    def __init__(self, batch: Batch, capacity: int = 1024) -> None:
        self._batch = batch
        self.capacity = capacity
        self._ids: OrderedDict[tuple[str, str], int] = OrderedDict()
        # Outlives eviction until the next report, which may have to name the shader.
        self.shaders: dict[int, Shader] = {}
        self.compiling: set[int] = set()
        self._retired: list[int] = []
        self._released: list[int] = []
        self._listeners: list[Callable[[PipelineEvent], object]] = []
        self._next_id = 1
        # Replaced whenever a pipeline comes or goes. Recency matters only from one to the next.
        self.version = object()
        self._hits = self._misses = self.compilations = self._evictions = self._errors = 0
        self._compile_seconds = 0.0

    def acquire(self, shader: Shader) -> int:
        """The pipeline's id, good until the next submit. A miss starts a background compile."""
        key = _key_of(shader)
        pipeline = self._ids.get(key)
        if pipeline is None:
            self._misses += 1
            self._emit("miss", shader)
            return self._compile(shader)
        self._hits += 1
        self._ids.move_to_end(key)
        if self._listeners:
            self._emit("hit", shader)
        return pipeline

    def acquire_again(self, count: int, version: object) -> bool:
        """Whether `count` ids that were acquired under `version` can simply be used again."""
        if version is not self.version or self._listeners:
            return False
        self._hits += count
        return True

    def prepare(self, shader: Shader) -> None:
        """Compile ahead of use. This counts as neither a hit nor a miss."""
        if _key_of(shader) not in self._ids:
            self._compile(shader)

    def subscribe(self, listener: Callable[[PipelineEvent], object]) -> Callable[[], None]:
        self._listeners.append(listener)

        def unsubscribe() -> None:
            if listener in self._listeners:
                self._listeners.remove(listener)

        return unsubscribe

    def stats(self) -> PipelineStats:
        return PipelineStats(
            hits=self._hits,
            misses=self._misses,
            compilations=self.compilations,
            evictions=self._evictions,
            errors=self._errors,
            size=len(self._ids),
            capacity=self.capacity,
            compile_seconds=self._compile_seconds,
        )

    def shrink(self, size: int) -> None:
        while len(self._ids) > size:
            _, pipeline = self._ids.popitem(last=False)
            self.version = object()
            self._evictions += 1
            self._retired.append(pipeline)
            self._emit("evicted", self.shaders[pipeline])

    def release_retired(self) -> None:
        """Called as a batch closes, so that its dispatches can still use what it evicted."""
        while self._retired:
            pipeline = self._retired.pop()
            self._batch.release_pipeline(pipeline)
            self._released.append(pipeline)

    def record(self, compilation: Compilation) -> None:
        self.compiling.discard(compilation.pipeline)
        shader = self.shaders.get(compilation.pipeline)
        if shader is None:
            return
        self._compile_seconds += compilation.milliseconds / 1000
        if compilation.error is not None:
            self._errors += 1
            self.version = object()
            if self._ids.get(_key_of(shader)) == compilation.pipeline:
                self._retired.append(self._ids.pop(_key_of(shader)))
        kind: EventKind = "compiled" if compilation.error is None else "error"
        self._emit(kind, shader, compilation.milliseconds, compilation.error)

    def forget_released(self) -> None:
        while self._released:
            del self.shaders[self._released.pop()]

    def forget_all(self) -> None:
        """The device is gone, and its pipelines with it."""
        for table in (self._ids, self.shaders, self.compiling, self._retired, self._released):
            table.clear()
        self.version = object()

    def _compile(self, shader: Shader) -> int:
        pipeline = self._next_id
        self._next_id += 1
        self.compilations += 1
        self.version = object()
        self.shaders[pipeline] = shader
        self.compiling.add(pipeline)
        self._ids[_key_of(shader)] = pipeline
        self._batch.compile(pipeline, shader.source, shader.access)
        self.shrink(self.capacity)
        return pipeline

    def _emit(
        self,
        kind: EventKind,
        shader: Shader,
        milliseconds: float | None = None,
        error: str | None = None,
    ) -> None:
        for listener in list(self._listeners):
            try:
                listener(PipelineEvent(kind, shader.name, shader.source, milliseconds, error))
            except Exception as problem:  # a listener must not break the work that it watches
                warnings.warn(f"a pipeline listener raised {problem!r}", stacklevel=2)
