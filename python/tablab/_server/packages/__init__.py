"""Packages for the kernel, from a mirror, Pyodide's distribution or an index, through one cache."""

from tablab._server.packages.store import Packages

__all__ = ["Packages"]
