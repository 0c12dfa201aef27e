"""torchdiffeq's interface, written in tensor operations so that autograd sees every step."""

from tablab._standins.torchdiffeq._adjoint import odeint_adjoint
from tablab._standins.torchdiffeq._odeint import odeint, odeint_event

__version__ = "0.2.5"
__all__ = ["odeint", "odeint_adjoint", "odeint_event"]
