"""Shows Bokeh's figures. Its own way needs a page that all outputs share."""

from __future__ import annotations

import importlib
from typing import Any

from IPython.display import DisplayHandle, display

from tablab._kernel import workspace

# The frame takes its height from the page, so the page cannot take it from the frame.
_STYLE = "<style>html, body { height: auto }</style>"


class _Figure:
    """Each figure names BokehJS itself, and runs it in its own sandbox."""

    resources: object = None
    last_handled: _Figure | None = None

    def __init__(self, model: object) -> None:
        self._model = model
        self._handle: DisplayHandle = display(self._bundle(), raw=True, display_id=True)

    def redraw(self) -> None:
        self._handle.update(self._bundle(), raw=True)

    def _bundle(self) -> dict[str, str]:
        html = importlib.import_module("bokeh.embed").file_html(self._model, _Figure.resources)
        return {"text/html": html + _STYLE, "text/plain": "<Bokeh figure>"}


def install() -> None:
    workspace.after_import("bokeh.io", _adapt)


def _adapt(io: Any) -> None:
    io.install_notebook_hook("jupyter", _load, _show, _show_app, overwrite=True)
    io.push_notebook = io.notebook.push_notebook = _push


def _load(resources: object = None, *arguments: object, **options: object) -> None:
    _Figure.resources = resources


def _show(model: object, state: object, notebook_handle: bool = False) -> _Figure | None:
    figure = _Figure(model)
    if not notebook_handle:
        return None
    _Figure.last_handled = figure
    return figure


def _push(*, document: object = None, state: object = None, handle: _Figure | None = None) -> None:
    if not (figure := handle or _Figure.last_handled):
        raise ValueError("push_notebook needs a figure from show(..., notebook_handle=True)")
    figure.redraw()


def _show_app(*arguments: object, **options: object) -> None:
    raise RuntimeError("a Bokeh application needs a server, which cannot run in a browser")
