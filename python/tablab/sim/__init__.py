"""Differential equations on the GPU, from models written in NumPy syntax."""

from tablab.sim._errors import TraceError
from tablab.sim._interact import interact
from tablab.sim._live import live
from tablab.sim._model import Model, solve
from tablab.sim._modelica import from_modelica
from tablab.sim._scipy import odeint, solve_ivp
from tablab.sim._solution import Solution

__all__ = [
    "Model",
    "Solution",
    "TraceError",
    "from_modelica",
    "interact",
    "live",
    "odeint",
    "solve",
    "solve_ivp",
]
