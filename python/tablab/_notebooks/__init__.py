"""Notebook files: read as people really have them, and written back with the least change.

A notebook here is an nbformat 4 dictionary in which every multi-line text is one string and every
cell has a valid, unique id.
"""

from tablab._notebooks.atomic import replacing
from tablab._notebooks.document import Document, check, encode, parse, read, serialize, write
from tablab._notebooks.model import MAX_BYTES, Notebook, NotebookError, new_notebook

__all__ = [
    "MAX_BYTES",
    "Document",
    "Notebook",
    "NotebookError",
    "check",
    "encode",
    "new_notebook",
    "parse",
    "read",
    "replacing",
    "serialize",
    "write",
]
