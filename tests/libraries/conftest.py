import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

# The engine is not safe for real threads, and the kernel has no CUDA kernels to download.
SETTINGS = {"HF_DEACTIVATE_ASYNC_LOAD": "1", "USE_HUB_KERNELS": "NO", "HF_HUB_OFFLINE": "1"}


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """What `programs.py` left after a run on each PyTorch, which cannot share a process."""
    made = tmp_path_factory.mktemp("libraries")
    for side in ("real", "ours", "no_gpu"):
        command = [sys.executable, Path(__file__).with_name("programs.py"), side, made]
        done = subprocess.run(command, env=os.environ | SETTINGS, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        library = np.load(made / f"{side}.npz")["library"]
        assert library == ("torch" if side == "real" else "tablab.torch")
    return made
