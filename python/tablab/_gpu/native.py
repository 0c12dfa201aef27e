"""The executor outside a browser: it runs the command stream on wgpu-py."""

from __future__ import annotations

import time
from array import array
from collections.abc import Sequence
from typing import Any

import wgpu

from tablab._gpu import stream
from tablab._gpu.executor import Adapter, AdapterRequest, Compilation, Failure, Read, Report

_FEATURES = ("shader-f16", "subgroups", "timestamp-query")
_PARAMETER_BYTES = stream.MAX_PARAMETER_WORDS * 4
_PARAMETER_BUFFER_BYTES = 1 << 18
_DEFAULT_LIMITS = {
    "max-buffer-size": 256 << 20,
    "max-storage-buffer-binding-size": 128 << 20,
    "max-storage-buffers-per-shader-stage": 8,
    "max-compute-workgroup-storage-size": 16384,
    "max-compute-invocations-per-workgroup": 256,
    "max-compute-workgroup-size-x": 256,
    "max-compute-workgroup-size-y": 256,
    "max-compute-workgroup-size-z": 64,
    "max-compute-workgroups-per-dimension": 65535,
}


class NativeExecutor:
    def __init__(self) -> None:
        self._device: Any = None
        self._reset()

    def _reset(self) -> None:
        self._buffers: dict[int, Any] = {}
        self._pipelines: dict[int, Any] = {}
        self._failures: list[Failure] = []
        self._compilations: list[Compilation] = []
        self._lost: str | None = None
        self._encoder: Any = None
        self._pass: Any = None
        self._staged = bytearray()
        self._clock: tuple[Any, Any] | None = None
        self._timed: tuple[Any, int] | None = None

    def open(self, request: AdapterRequest) -> Adapter | None:
        self._reset()
        try:
            gpu: Any = wgpu.gpu
            adapter = gpu.request_adapter_sync(power_preference=request.power_preference)
        except RuntimeError:
            return None
        if adapter is None:
            return None
        features = [] if request.portable else [f for f in _FEATURES if f in adapter.features]
        limits = {**adapter.limits, **(_DEFAULT_LIMITS if request.portable else {})}
        self._device = adapter.request_device_sync(
            required_features=features, required_limits=limits
        )
        self._parameters = self._device.create_buffer(
            size=_PARAMETER_BUFFER_BYTES + _PARAMETER_BYTES, usage="UNIFORM|COPY_DST"
        )
        return Adapter(
            name=adapter.info["device"],
            vendor=adapter.info["vendor"],
            is_software=adapter.info["adapter_type"] == "CPU",
            features=frozenset(features),
            limits={_camel_case(name): value for name, value in limits.items()},
        )

    def submit(
        self, batch: int, words: array[int], blobs: Sequence[stream.Blob], with_read: bool
    ) -> None:
        # As in a browser, one rejected command does not stop the others from being tried.
        for command in (*stream.decode(words), None):
            if self._lost is not None:
                return
            try:
                if command is None:
                    self._submit_pass()
                else:
                    self._execute(command, blobs)
            except (wgpu.GPUError, KeyError, ValueError, OverflowError) as error:
                self._record_failure(batch, error)

    def finish(self, reads: Sequence[Read]) -> Report:
        for buffer, offset, target in reads:
            if self._lost is not None:
                break
            try:
                size = -(-len(target) // 4) * 4
                data = self._device.queue.read_buffer(self._buffers[buffer], offset, size)
                target[:] = data[: len(target)]
            except (wgpu.GPUError, KeyError, ValueError, RuntimeError) as error:
                self._record_failure(0, error)
        report = Report(self._failures, self._compilations, self._lost)
        self._failures, self._compilations = [], []
        return report

    def start_reading(self, reads: Sequence[Read]) -> bool:
        """A native read is quick, so there is no wait worth hiding."""
        return False

    def end_reading(self, reads: Sequence[Read]) -> bool:
        return False

    def _record_failure(self, batch: int, error: Exception) -> None:
        message = str(error)
        if "device is lost" in message.lower():
            self._lost = message
        elif isinstance(error, MemoryError) or "memory" in message.lower():
            self._failures.append(Failure(batch, "out-of-memory", message))
        else:
            self._failures.append(Failure(batch, "validation", message))

    def _execute(self, command: array[int], blobs: Sequence[stream.Blob]) -> None:
        match command[0]:
            case stream.DISPATCH:
                self._dispatch(command)
                if self._timed:
                    self._submit_pass()
            case stream.TIME_NEXT:
                self._begin_timed_pass(self._buffers[command[1]], 16 * command[2])
            case stream.CREATE_BUFFER:
                self._buffers[command[1]] = self._device.create_buffer(
                    size=command[2] | command[3] << 32, usage="STORAGE|COPY_SRC|COPY_DST"
                )
            case stream.DESTROY_BUFFER:
                self._submit_pass()
                if buffer := self._buffers.pop(command[1], None):
                    buffer.destroy()
            case stream.WRITE:
                self._write(command, blobs[command[4]])
            case stream.WRITE_WORDS:
                self._write(command, command[stream.WRITE_HEADER_WORDS :].tobytes())
            case stream.COMPILE:
                self._compile(command[1], bytes(blobs[command[2]]).decode(), *command[3:])
            case stream.RELEASE_PIPELINE:
                self._pipelines.pop(command[1], None)
            case stream.DESTROY_DEVICE:
                self._reset()
                self._lost = "destroyed"

    def _write(self, command: array[int], data: stream.Blob) -> None:
        self._submit_pass()
        offset = command[2] | command[3] << 32
        self._device.queue.write_buffer(self._buffers[command[1]], offset, data)

    def _compile(self, pipeline: int, source: str, bindings: int, writable: int) -> None:
        started = time.perf_counter()
        kinds: list[dict[str, object]] = [{"type": "uniform", "has_dynamic_offset": True}]
        for i in range(bindings):
            kinds.append({"type": "storage" if writable >> i & 1 else "read-only-storage"})
        entries = [
            {"binding": i, "visibility": wgpu.ShaderStage.COMPUTE, "buffer": kind}
            for i, kind in enumerate(kinds)
        ]
        problem = None
        try:
            layout = self._device.create_bind_group_layout(entries=entries)
            compiled = self._device.create_compute_pipeline(
                layout=self._device.create_pipeline_layout(bind_group_layouts=[layout]),
                compute={
                    "module": self._device.create_shader_module(code=source),
                    "entry_point": "main",
                },
            )
            self._pipelines[pipeline] = compiled, layout
        except wgpu.GPUError as error:
            problem = str(error)
            self._pipelines[pipeline] = None
        elapsed = (time.perf_counter() - started) * 1000
        self._compilations.append(Compilation(pipeline, elapsed, problem))

    def _dispatch(self, command: array[int]) -> None:
        if self._pipelines[command[1]] is None:
            return
        pipeline, layout = self._pipelines[command[1]]
        resources = [{"buffer": self._parameters, "offset": 0, "size": _PARAMETER_BYTES}]
        for identifier in stream.dispatch_buffers(command):
            buffer = self._buffers[identifier]
            resources.append({"buffer": buffer, "offset": 0, "size": buffer.size})
        entries = [{"binding": i, "resource": resource} for i, resource in enumerate(resources)]
        group = self._device.create_bind_group(layout=layout, entries=entries)
        if len(self._staged) > _PARAMETER_BUFFER_BYTES:
            self._submit_pass()
        if self._pass is None:
            self._encoder = self._device.create_command_encoder()
            self._pass = self._encoder.begin_compute_pass()
        self._pass.set_pipeline(pipeline)
        self._pass.set_bind_group(0, group, [len(self._staged)])
        self._pass.dispatch_workgroups(*command[2:5])
        self._staged += command[stream.DISPATCH_HEADER_WORDS + command[5] :].tobytes()
        self._staged += bytes(-len(self._staged) % stream.PARAMETER_ALIGNMENT)

    def _begin_timed_pass(self, target: Any, offset: int) -> None:
        self._submit_pass()
        self._clock = self._clock or (
            self._device.create_query_set(type="timestamp", count=2),
            self._device.create_buffer(size=16, usage="QUERY_RESOLVE|COPY_SRC"),
        )
        self._timed = target, offset
        self._encoder = self._device.create_command_encoder()
        writes = {"beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1}
        self._pass = self._encoder.begin_compute_pass(
            timestamp_writes={"query_set": self._clock[0], **writes}
        )

    def _submit_pass(self) -> None:
        if self._pass is None:
            return
        encoder, compute_pass, staged = self._encoder, self._pass, self._staged
        self._encoder, self._pass, self._staged = None, None, bytearray()
        compute_pass.end()
        timed, self._timed = self._timed, None
        if timed and self._clock:
            queries, resolved = self._clock
            encoder.resolve_query_set(queries, 0, 2, resolved, 0)
            encoder.copy_buffer_to_buffer(resolved, 0, *timed, 16)
        if staged:
            self._device.queue.write_buffer(self._parameters, 0, staged)
        self._device.queue.submit([encoder.finish()])


def _camel_case(name: str) -> str:
    first, *rest = name.split("-")
    return first + "".join(word.capitalize() for word in rest)
