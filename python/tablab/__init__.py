"""A private notebook that runs PyTorch, NumPy and simulation code on your GPU through WebGPU."""

__version__ = "0.1.0"
