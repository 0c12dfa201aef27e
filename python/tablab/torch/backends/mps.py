"""Programs written on a Mac ask for "mps", which is another name for the GPU."""

from tablab import gpu


def is_available() -> bool:
    return gpu.is_available()


def is_built() -> bool:
    return True
