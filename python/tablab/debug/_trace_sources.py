"""What feeds a trace without any `log` call: hooks on a model, and a watcher on the GPU."""

from __future__ import annotations

import math
import re
import time
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from tablab import _gpu, gpu
from tablab._engine import dtypes
from tablab._gpu import stream
from tablab._gpu.errors import format_bytes
from tablab._gpu.watching import Dispatch, Watcher, Written
from tablab.debug import _values
from tablab.debug._health import check_logits
from tablab.debug._inspect import Inspection, inspect, inspect_values
from tablab.debug._watching import unwatched

if TYPE_CHECKING:
    from tablab.debug._trace import Tracer

# Matched against a module's own name and class name, in this order.
_ROLES = {
    "embed": re.compile("embed"),
    "attn": re.compile("attn|attention"),
    "ffn": re.compile("mlp|ffn|feed_?forward|^linear[12] "),
    "logits": re.compile("lm_head"),
}
_CACHE_NAME = re.compile("cache|past|kv")


@dataclass(frozen=True)
class ReadBack:
    """An array's statistics, with the array itself where that is still to be had."""

    values: object
    inspection: Inspection


def _layer_number(path: str) -> int | None:
    return next((int(part) for part in path.split(".") if part.isdigit()), None)


def _role(path: str, module: Any) -> str | None:
    words = f"{path.rpartition('.')[2]} {type(module).__name__}".lower()
    return next((role for role, pattern in _ROLES.items() if pattern.search(words)), None)


def _arrays(value: Any) -> Any:
    """The one array of an output, or all of them by path."""
    found = dict(_values.arrays_in(value))
    return found.get("", found)


class ModelSource:
    """Hooks that are on the model only while tracing is, so that it is free when off."""

    def __init__(self, tracer: Tracer, model: Any) -> None:
        if not hasattr(model, "named_modules"):
            raise TypeError(f"expected an nn.Module, but got {type(model).__name__}")
        self._tracer = tracer
        self._model = model
        self._handles: list[Any] = []
        self._started: dict[str, float] = {}
        self.has_run = False

    def install(self) -> None:
        roles: dict[str, str] = {"": "layers"}
        model = self._model
        self._handles += [
            model.register_forward_pre_hook(self._begin_step),
            model.register_load_state_dict_post_hook(self._loaded),
        ]
        for path, module in model.named_modules():
            parent = roles.get(path.rpartition(".")[0], "layers")
            if path:
                # The parts of an attention or feed-forward block belong to it.
                roles[path] = parent if parent != "layers" else _role(path, module) or parent
            is_block = parent == "layers"
            self._handles += [
                module.register_forward_pre_hook(partial(self._start_clock, path)),
                module.register_forward_hook(
                    partial(self._ran, path, roles[path], is_block), with_kwargs=True
                ),
            ]

    def remove(self) -> None:
        while self._handles:
            self._handles.pop().remove()

    def _begin_step(self, model: Any, args: Any) -> None:
        if self.has_run:
            gpu.stats()  # Kernels that are still held back belong to the step before.
            self._tracer.next_step()
        self.has_run = True

    def _loaded(self, model: Any, keys: Any) -> None:
        for name, tensor in model.state_dict().items():
            message = f"{name} is missing" if name in keys.missing_keys else name
            self._tracer.log("loader", message, layer=_layer_number(name), data=tensor)
        for name in keys.unexpected_keys:
            self._tracer.log("loader", f"{name} is unexpected", layer=_layer_number(name))

    def _start_clock(self, path: str, module: Any, args: Any) -> None:
        if self._is_timed(path):
            gpu.synchronize()
            self._started[path] = time.perf_counter()

    def _is_timed(self, path: str) -> bool:
        """Only the model, its children and its numbered layers: each clock waits for the GPU."""
        is_coarse = "." not in path or path.rpartition(".")[2].isdigit()
        return is_coarse and self._tracer.wants("perf", _layer_number(path))

    def _ran(
        self, path: str, role: str, is_block: bool, module: Any, args: Any, kwargs: Any, output: Any
    ) -> None:
        tracer, layer = self._tracer, _layer_number(path)
        name = path or type(module).__name__
        if path in self._started:
            gpu.synchronize()
            elapsed = time.perf_counter() - self._started.pop(path)
            tracer.log("perf", name, layer=layer, data={"milliseconds": elapsed * 1000})
        if not path:
            self._model_ran(name, output)
            return
        tracer.log(role, name, layer=layer, data=_arrays(output))
        if role == "attn" and is_block and tracer.wants("kv", layer):
            self._log_cache(name, layer, module, (args[1:], kwargs), output)
        if path.rpartition(".")[2].isdigit() and tracer.wants("energy", layer):
            for part, array in _values.arrays_in(output):
                with unwatched():
                    found = inspect(array)
                if found.mean is not None and found.std is not None:
                    energy = found.mean * found.mean + found.std * found.std
                    tracer.log("energy", name + part, layer=layer, data={"mean_square": energy})

    def _log_cache(
        self, name: str, layer: int | None, module: Any, inputs: Any, output: Any
    ) -> None:
        """A cache is a pair of like tensors that attention takes or returns, or one it keeps."""
        args, kwargs = inputs
        returned = output[1:] if isinstance(output, tuple) else ()
        for value in (*returned, returned, *args, *kwargs.values()):
            parts = [array for _, array in _values.arrays_in(value)]
            if len(parts) == 2 and parts[0].shape[:-1] == parts[1].shape[:-1]:
                self._tracer.log(
                    "kv", name, layer=layer, data={"keys": parts[0], "values": parts[1]}
                )
                return
        members = {**vars(module), **module._buffers}
        kept = {key: value for key, value in members.items() if _CACHE_NAME.search(key)}
        if arrays := _arrays(kept):
            self._tracer.log("kv", name, layer=layer, data=arrays)

    def _model_ran(self, name: str, output: Any) -> None:
        tracer = self._tracer
        logits = getattr(output, "logits", None)
        if logits is None:
            logits = next((array for _, array in _values.arrays_in(output)), None)
        if logits is not None:
            tracer.log("logits", name, data=logits)
            if tracer.wants("sample") and logits.ndim and math.prod(logits.shape):
                with unwatched():
                    check = check_logits(logits)
                top = {candidate.token: candidate.probability for candidate in check.top}
                tracer.log(
                    "sample", "likeliest tokens", data={"top": top, "entropy": check.entropy}
                )
        if tracer.wants("buffers"):
            in_use = gpu.stats().bytes_in_use
            tracer.log("buffers", f"{format_bytes(in_use)} in use", data={"bytes_in_use": in_use})


class DeviceSource(Watcher):
    """Logs each kernel and transfer. When stepping, it waits for each kernel and reads it back."""

    def __init__(self, tracer: Tracer, stepping: bool) -> None:
        self._tracer = tracer
        self.reads_results = stepping

    def after(self, dispatch: Dispatch) -> None:
        if not self._tracer.wants("kernels"):
            return
        outputs = [
            self._read(dispatch, written)
            if self.reads_results
            else f"{written.dtype}{list(written.shape)}"
            for written in dispatch.written
        ]
        data = {"workgroups": math.prod(dispatch.command[2:5]), "outputs": outputs}
        self._tracer.log("kernels", dispatch.shader.name, data=data)

    def _read(self, dispatch: Dispatch, written: Written) -> ReadBack | str:
        dtype = dtypes.BY_NAME[written.dtype]
        memory = np.empty(math.prod(written.shape), dtype.stored)
        buffer = stream.dispatch_buffers(dispatch.command)[written.binding]
        if failure := _gpu.get_device().peek(buffer, memory.view(np.uint8).data):
            return f"failed: {failure}"
        values = dtypes.decode(memory, dtype).reshape(written.shape)
        return ReadBack(values, inspect_values(values, dtype.name, "cuda:0"))

    def transferred(self, kind: str, nbytes: int, started: float) -> None:
        self._tracer.log("buffers", f"{kind} of {format_bytes(nbytes)}", data={"bytes": nbytes})
