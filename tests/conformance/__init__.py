"""Runs PyTorch's own test databases against tablab.torch. See `python tests/conformance -h`.

`values`, `calls` and `replay` never import real PyTorch, so they also run inside Pyodide.
"""
