"""A place in a cell's output that shows what a function draws, and is drawn over."""

from __future__ import annotations

import sys
from collections.abc import Callable

import numpy as np
from IPython.display import DisplayHandle, display
from IPython.utils.capture import capture_output

from tablab.sim._progress import notebook_shell


class Picture:
    """Not an Output widget: an updated display is redrawn in place, so a plot keeps its zoom."""

    def __init__(self) -> None:
        self._handles: list[DisplayHandle] = []

    def show(self, draw: Callable[[], object]) -> None:
        """Show what `draw` returns, prints, displays or plots with matplotlib."""
        if notebook_shell() is None:
            draw()
            return
        with capture_output(stderr=False) as captured:
            older = _open_figures()
            try:
                result = draw()
                opened = [figure for figure in _open_figures() if figure not in older]
                if not _is_matplotlibs(result):
                    display(*opened, *([] if result is None else [result]))
                elif opened or not captured.outputs:
                    display(*(opened or _figure_of(result)))
            finally:
                for figure in _open_figures():
                    if figure not in older:
                        sys.modules["matplotlib.pyplot"].close(figure)
        bundles = [(output.data, output.metadata) for output in captured.outputs]
        if captured.stdout:
            bundles.insert(0, ({"text/plain": captured.stdout.rstrip()}, {}))
        bundles += [({"text/plain": ""}, {})] * (len(self._handles) - len(bundles))
        for index, (data, metadata) in enumerate(bundles):
            if index < len(self._handles):
                self._handles[index].update(data, metadata=metadata, raw=True)
            else:
                self._handles.append(display(data, metadata=metadata, raw=True, display_id=True))


def _open_figures() -> list[object]:
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    return [each.canvas.figure for each in helpers.Gcf.get_all_fig_managers()] if helpers else []


def _first_part(result: object) -> object:
    """`plt.plot` gives a list of lines, and `plt.subplots` a figure with its axes."""
    while isinstance(result, (list, tuple, np.ndarray)) and len(result):
        result = result[0]
    return result


def _is_matplotlibs(result: object) -> bool:
    return type(_first_part(result)).__module__.startswith(("matplotlib.", "mpl_toolkits."))


def _figure_of(result: object) -> list[object]:
    figure = getattr(_first_part(result), "figure", None)
    return [] if figure is None else [figure]
