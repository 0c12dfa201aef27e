"""Runs the programs beside this file. Arguments: the side, and a folder for the results.

The side is `real`, `ours`, or `no_gpu` for ours on a machine without one.
"""

import importlib
import sys
from pathlib import Path

import numpy as np

from tablab import _gpu, _standins


def main(side, folder):
    if side == "no_gpu":
        _gpu.install_executor(lambda: None)
    if side != "real":
        _standins.install()
    found = {"library": np.array(importlib.import_module("torch").__name__)}
    for module in map(importlib.import_module, ("architectures", "trainers", "data_sets")):
        for label, tensor in module.results(side, folder):
            found[label] = tensor.detach().cpu().numpy()
    np.savez(folder / f"{side}.npz", **found)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
