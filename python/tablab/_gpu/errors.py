"""Exceptions for work that the GPU could not do."""


class GPUError(RuntimeError):
    """The GPU rejected or failed a piece of work."""


class NoGPUError(GPUError):
    """No WebGPU adapter is available."""


class OutOfMemoryError(GPUError):
    """A buffer does not fit in GPU memory or exceeds the adapter's size limit."""


class DeviceLostError(GPUError):
    """The driver reset the GPU, and every value stored on it is gone."""


class ShaderError(GPUError):
    """A WGSL shader did not compile."""


def format_bytes(count: float) -> str:
    for unit in ("bytes", "KiB", "MiB", "GiB"):
        if count < 1024 or unit == "GiB":
            break
        count /= 1024
    return f"{count:.0f} {unit}" if unit == "bytes" else f"{count:.1f} {unit}"
