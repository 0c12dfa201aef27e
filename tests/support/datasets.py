import gzip
import os
from pathlib import Path

import pytest

# Debian's package dataset-fashion-mnist.
FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


def place_data_for(notebook, folder):
    """Put what a notebook would download where it will look."""
    if not any("FashionMNIST(" in cell["source"] for cell in notebook["cells"]):
        return
    if not FASHION_MNIST.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{FASHION_MNIST} is missing")
    (raw := folder / "data/FashionMNIST/raw").mkdir(parents=True)
    for packed in FASHION_MNIST.glob("*.gz"):
        (raw / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
