"""Shows Plotly's figures. Its own renderers need a web host, or a frame that outputs share."""

from __future__ import annotations

import importlib
from typing import Any

from IPython.display import display

from tablab._kernel import workspace

_HEIGHT = "480px"


def install() -> None:
    workspace.after_import("plotly.io._renderers", _add_renderer)


def _add_renderer(module: Any) -> None:
    class SelfContained(module.ExternalRenderer):  # type: ignore[misc]
        """Each figure carries plotly.js, which runs in the output's sandbox."""

        def __init__(self, config: object = None, auto_play: bool = False) -> None:
            self.config, self.auto_play = config, auto_play

        def render(self, figure: dict[str, object]) -> None:
            to_html = importlib.import_module("plotly.io").to_html
            options = {"full_html": False, "validate": False, "default_height": _HEIGHT}
            html = to_html(figure, self.config, self.auto_play, **options)
            display({"text/html": html, "text/plain": "<Plotly figure>"}, raw=True)

    # Notebooks often name their front end, as in `fig.show(renderer="colab")`.
    for name in ("notebook", "notebook_connected", "colab", "kaggle", "jupyterlab", "iframe"):
        module.renderers[name] = SelfContained()
    module.renderers.default = "notebook"
