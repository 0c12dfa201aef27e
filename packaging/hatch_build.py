"""The wheel's build hook: it embeds the page, Pyodide and the kernel's packages."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_NOTICES = "python/tablab/_assets/NOTICES.txt"


class AssetsHook(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        runpy.run_path(str(Path(self.root, "packaging", "build_assets.py")), run_name="__main__")
        if version != "editable":
            build_data["extra_metadata"][str(Path(self.root, _NOTICES))] = "NOTICES.txt"
            build_data["force_include"].update(
                {"shaders": "tablab/_shaders", "examples": "tablab/_examples"}
            )
