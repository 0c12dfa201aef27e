"""What cells get from outside the kernel: the opened folder, packages and downloads."""

from __future__ import annotations

import os
import site
import sys
from contextlib import suppress

from tablab._kernel import host

# Where web/src/workspace/mount.ts puts the opened folder.
MOUNT_POINT = "/content"


def install() -> None:
    os.chdir(MOUNT_POINT)
    with suppress(OSError):  # The notebook's folder may have gone since it was opened.
        os.chdir(host.call("files.directory").value or ".")
    # As in Jupyter, the user's modules come after the standard library and before packages.
    sys.path[:] = [entry for entry in sys.path if entry]
    sys.path.insert(sys.path.index(site.getsitepackages()[0]), "")
    sys.dont_write_bytecode = True
