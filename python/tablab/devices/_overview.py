"""Lists the CPU, the WebGPU adapters and any NPU."""

from __future__ import annotations

import html
import os
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tablab import _gpu, _page
from tablab._gpu.errors import format_bytes

_DISCRETE = re.compile(r"nvidia(?!.*tegra)|radeon (rx|pro)|\barc\b.*[ab]\d{3}|hpg", re.IGNORECASE)
_HEADINGS = ("device", "kind", "in use", "details")


@dataclass(frozen=True)
class DeviceInfo:
    """`kind` is "cpu", "discrete", "integrated", "software" or "npu"."""

    name: str
    kind: str
    in_use: bool
    details: str
    features: frozenset[str] = frozenset()
    limits: Mapping[str, int] = field(default_factory=dict, repr=False)


class Overview(tuple[DeviceInfo, ...]):
    """The devices, the CPU first. It displays as a table."""

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (each.name, each.kind, "yes" if each.in_use else "no", each.details) for each in self
        ]

    def __repr__(self) -> str:
        rows = [_HEADINGS, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        def line(tag: str, cells: tuple[str, ...]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(c)}</{tag}>" for c in cells) + "</tr>"

        body = "".join(line("td", row) for row in self._rows())
        return f"<table><thead>{line('th', _HEADINGS)}</thead><tbody>{body}</tbody></table>"


def overview() -> Overview:
    """The CPU, each WebGPU adapter on offer, and an NPU if the browser has WebNN."""
    hardware = _list_hardware()
    simd = sys.platform == "emscripten"
    if simd:
        details = f"{hardware['cores']} cores, of which Python uses one; WebAssembly SIMD"
    else:
        details = f"{hardware['cores']} cores; NumPy's own SIMD"
    found = [DeviceInfo("CPU", "cpu", True, details, frozenset(["simd128"] if simd else []))]
    device = _gpu.find_device()
    for adapter in hardware["adapters"]:
        largest = format_bytes(adapter["limits"]["maxBufferSize"])
        features = frozenset(adapter["features"])
        notable = sorted(features & {"shader-f16", "subgroups", "timestamp-query"})
        in_use = device is not None and device.adapter.name == adapter["name"]
        details = ", ".join([f"buffers to {largest}", *notable])
        kind = _kind(adapter, hardware["adapters"])
        found.append(
            DeviceInfo(adapter["name"], kind, in_use, details, features, adapter["limits"])
        )
    if hardware["npu"]:
        found.append(
            DeviceInfo("WebNN", "npu", False, "offered by the browser; not used by tablab")
        )
    return Overview(found)


def kind_in_use() -> str:
    return next((each.kind for each in overview()[1:] if each.in_use), "integrated")


def _list_hardware() -> dict[str, Any]:
    if _page.ask:
        return dict(_page.ask("listHardware"))
    device = _gpu.find_device()
    adapters = (
        [] if device is None else [{**vars(device.adapter), "software": device.adapter.is_software}]
    )
    return {"cores": os.cpu_count(), "adapters": adapters, "npu": False}


def _kind(adapter: Mapping[str, Any], all_adapters: list[Any]) -> str:
    """Browsers do not say. Of two GPUs the fast one comes first; a lone one goes by its name."""
    if adapter["software"]:
        return "software"
    hardware = [each for each in all_adapters if not each["software"]]
    if len(hardware) > 1:
        return "discrete" if adapter is hardware[0] else "integrated"
    return (
        "discrete" if _DISCRETE.search(f"{adapter['vendor']} {adapter['name']}") else "integrated"
    )
