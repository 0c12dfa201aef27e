"""Turns Modelica text into a model.

`parser` gives `syntax`, `instances` finds the variables, and `flatten` writes the equations as
`terms`. `sorting` solves them in order, `evaluate` traces that order, and `model` runs it.
"""

from __future__ import annotations

import copy
import os
from typing import Any

from tablab.sim._model import Model
from tablab.sim._tensors import as_numbers


def from_modelica(
    text_or_path: str | os.PathLike[str], name: str | None = None, **options: Any
) -> Model:
    """The model `name` of a Modelica text or file, or the only one that the others lead up to.

    The options are those of `solve`, with `t_span`, and override the experiment annotation.
    `params` and `sweep` take Modelica's names, as in {"spring.c": 2}, and so does the solution.
    Whatever is not supported raises a ValueError with its line.
    """
    from tablab.sim._modelica.model import ModelicaModel
    from tablab.sim._modelica.source import Source, read_text

    given = dict(options.get("params") or {})
    params = {key: copy.deepcopy(as_numbers(value)) for key, value in given.items()}
    return ModelicaModel(Source(*read_text(text_or_path), name, params), options)
