"""Tracks which buffers hold the results of failed work, so that reading them raises.

Nothing is paid while all goes well: the batches sent since the last report are kept, and are
decoded only after a failure.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable, Mapping

from tablab._gpu import errors, faults, stream
from tablab._gpu.executor import Failure, Report
from tablab._gpu.pipelines import Shader

_NAMES_SHOWN = 6


class Quarantine:
    def __init__(self, poisoned: dict[int, Exception], shaders: Mapping[int, Shader]) -> None:
        self._poisoned = poisoned
        self._shaders = shaders
        self.unchecked: dict[int, array[int]] = {}

    def trace(self, report: Report, fault: memoryview) -> tuple[Exception | None, set[int]]:
        """Poison all that the reported failures reached.

        Returns the first error, and the buffers whose very creation is in doubt.
        """
        batches, self.unchecked = self.unchecked, {}
        broken = {c.pipeline: c.error for c in report.compilations if c.error is not None}
        if not (report.failures or broken or fault[0]):
            return None, set()
        failures = {failure.batch: failure for failure in reversed(report.failures)}
        found: list[Exception] = []
        doubtful: set[int] = set()
        for serial, words in batches.items():
            batch_error = None
            if serial in failures:
                batch_error = self._describe_failure(failures[serial], words)
                found.append(batch_error)
            for command in stream.decode(words):
                if command[0] == stream.DISPATCH:
                    error = batch_error or self._own_error(command[1], broken, fault)
                    if error is not None:
                        found.append(error)
                    self._propagate(command, error)
                elif command[0] in (stream.WRITE, stream.WRITE_WORDS):
                    self._trace_write(command, batch_error)
                elif command[0] == stream.CREATE_BUFFER and _starved(batch_error):
                    assert batch_error is not None
                    doubtful.add(command[1])
                    self._poisoned[command[1]] = batch_error
        if not found and report.failures:
            found.append(self._describe_failure(report.failures[0], array("I")))
        return (found[0] if found else None), doubtful

    def filter(self, words: array[int], exists: Callable[[int], bool]) -> array[int]:
        """Drop the dispatches that depend on poisoned buffers, and poison their outputs."""
        kept = array("I")
        for command in stream.decode(words):
            gone = (b for b in stream.dispatch_buffers(command) if not exists(b))
            error = next((self._poisoned[b] for b in gone if b in self._poisoned), None)
            if not self._propagate(command, error):
                kept.extend(command)
        return kept

    def _propagate(self, command: array[int], error: Exception | None) -> bool:
        bindings = list(
            zip(stream.dispatch_buffers(command), self._shaders[command[1]].access, strict=False)
        )
        for buffer, mode in bindings:
            if error is None and mode in "ru":
                error = self._poisoned.get(buffer)
        for buffer, mode in bindings:
            if error is not None and mode in "wu":
                self._poisoned[buffer] = error
            elif mode == "w":
                self._poisoned.pop(buffer, None)
        return error is not None

    def _trace_write(self, command: array[int], error: Exception | None) -> None:
        if error is not None:
            self._poisoned[command[1]] = error
        elif command[2] == command[3] == 0:
            self._poisoned.pop(command[1], None)

    def _own_error(
        self, pipeline: int, broken: Mapping[int, str], fault: memoryview
    ) -> Exception | None:
        shader = self._shaders[pipeline]
        if pipeline in broken:
            return errors.ShaderError(f"{shader.name} did not compile: {broken[pipeline]}")
        if fault[0] and shader.access.endswith("f"):
            return faults.describe(fault, shader.name)
        return None

    def _describe_failure(self, failure: Failure, words: array[int]) -> Exception:
        dispatches = (c for c in stream.decode(words) if c[0] == stream.DISPATCH)
        names = list(dict.fromkeys(self._shaders[command[1]].name for command in dispatches))
        where = ", ".join(names[:_NAMES_SHOWN]) + (", ..." if len(names) > _NAMES_SHOWN else "")
        detail = f"{where or 'a transfer'}: {failure.message}"
        if failure.kind == "out-of-memory":
            return errors.OutOfMemoryError(f"the GPU ran out of memory in {detail}")
        return errors.GPUError(f"the GPU rejected {detail}")


def _starved(error: Exception | None) -> bool:
    return isinstance(error, errors.OutOfMemoryError)
