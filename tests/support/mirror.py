import os
from pathlib import Path

import pytest

_WHEELS = [folder / "shared" / "wheels" for folder in Path(__file__).resolve().parents[2:]]


def matplotlib_mirror(required=True):
    """A folder of wheels with matplotlib for Pyodide, whose own distribution may be out of reach."""
    found = os.environ.get("TABLAB_PACKAGE_MIRROR") or next(filter(Path.is_dir, _WHEELS), None)
    if found is None and required:
        assert not os.environ.get("CI"), "CI needs TABLAB_PACKAGE_MIRROR or ../shared/wheels"
        pytest.skip("set TABLAB_PACKAGE_MIRROR to a folder with matplotlib's wheels")
    return found and str(found)
