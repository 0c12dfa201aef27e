"""How this PyTorch was built."""

from tablab.torch import __version__


def show() -> str:
    return f"PyTorch {__version__} built with:\n  - WebGPU for the GPU\n  - NumPy for the CPU\n"


def parallel_info() -> str:
    return "ATen/Parallel:\n\tat::get_num_threads() : 1\n"
