import os

from support.shared import SHARED, shared_path


def matplotlib_mirror(required=True):
    """A folder with matplotlib's wheels, since Pyodide's distribution may be out of reach."""
    if chosen := os.environ.get("TABLAB_PACKAGE_MIRROR"):
        return chosen
    return str(shared_path("wheels")) if required or (SHARED / "wheels").is_dir() else None
