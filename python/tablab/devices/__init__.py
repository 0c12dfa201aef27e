"""The devices at hand, and the choice between them, made by measurement."""

from __future__ import annotations

from tablab.devices._advice import Route, route
from tablab.devices._overview import DeviceInfo, Overview, overview
from tablab.devices._rates import Rates, calibrate, rates
from tablab.devices._router import Decision, decisions, set_routing

__all__ = [
    "Decision",
    "DeviceInfo",
    "Overview",
    "Rates",
    "Route",
    "calibrate",
    "decisions",
    "overview",
    "rates",
    "route",
    "set_routing",
]
