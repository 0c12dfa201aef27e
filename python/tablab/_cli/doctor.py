"""`tablab doctor`: says what the browser and GPU offer, and what to change."""

from __future__ import annotations

import argparse
import platform
import tempfile
from pathlib import Path

from tablab import __version__
from tablab._cli.discovery import find_browser, is_firefox
from tablab._cli.errors import KernelError, UsageError
from tablab._cli.headless import HeadlessKernel, Message
from tablab._gpu.errors import format_bytes

_TIMEOUT_SECONDS = 120
_SELF_TEST = """
import statistics, time, torch
ones = torch.ones(64, 64, device="cuda")
waits = []
for _ in range(21):
    started = time.perf_counter()
    total = (ones @ ones).sum().item()
    waits.append(time.perf_counter() - started)
    assert total == 64**3, f"a matrix product summed to {total}, not {64**3}"
print(f"passed; a small product and its readback take {statistics.median(waits) * 1000:.1f} ms")
"""
_TRIALS = """
from tablab._engine import full_check, self_check
tried, failed = len(full_check.try_all()), self_check.turned_off()
print(f"{tried - len(failed)} of {tried} trials passed")
for feature, why in failed.items():
    print(f"  {feature}: turned off or replaced, since {why}")
"""
_MATRIX_TEST = """
from tablab._engine import subgroup_matrices, tile_trials
are_used = any(map(tile_trials.is_sound, subgroup_matrices.tiles()))
print("used for half types" if are_used else "none")
"""
_LIMITS = (
    ("largest buffer", "maxStorageBufferBindingSize", format_bytes),
    ("buffers a kernel", "maxStorageBuffersPerShaderStage", str),
    ("workgroup threads", "maxComputeInvocationsPerWorkgroup", str),
    ("workgroup memory", "maxComputeWorkgroupStorageSize", format_bytes),
)
_CHROMIUM_ADVICE = (
    "Update the browser, turn on graphics acceleration in its settings, and see chrome://gpu."
)
_CHROMIUM_SETTINGS = "enable chrome://flags/#enable-unsafe-webgpu and #enable-vulkan"
_FIREFOX_SETTINGS = "set dom.webgpu.enabled and dom.webgpu.workers.enabled to true in about:config"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit status: 0 if the GPU test passed, 1 if not."


def run(arguments: argparse.Namespace) -> int:
    _row("tablab", f"{__version__} on Python {platform.python_version()}, {platform.platform()}")
    try:
        program = find_browser()
    except UsageError as error:
        raise KernelError(str(error)) from None
    _row("browser", program)
    with tempfile.TemporaryDirectory() as folder, HeadlessKernel(Path(folder)) as kernel:
        _row("user agent", kernel.browser_facts["userAgent"])
        _row("isolation", "on" if kernel.browser_facts["isolated"] else "off")
        info = kernel.request("kernel_info", {}, timeout=_TIMEOUT_SECONDS)
        _row("kernel", f"Python {info['python']}")
        adapter = info["adapter"]
        _describe(adapter)
        passed = adapter is not None and _test(kernel, "GPU test", _SELF_TEST)
        if passed:
            _test(kernel, "self-check", _TRIALS)
            _test(kernel, "tensor cores", _MATRIX_TEST)
    for line in advice(adapter, is_firefox(program), platform.system()):
        print(f"\n{line}")
    return 0 if passed else 1


def advice(adapter: Message | None, firefox: bool, system: str) -> list[str]:
    lines = []
    if adapter is None or adapter["is_software"]:
        lines += [
            "The adapter is software: results are right, but far slower than on a GPU."
            if adapter
            else "There is no WebGPU adapter, so cells can use only the CPU.",
            "Install your GPU's Vulkan driver (mesa-vulkan-drivers for Intel and AMD)."
            if system == "Linux"
            else "Update the system and its graphics driver.",
            "Update Firefox." if firefox else _CHROMIUM_ADVICE,
        ]
    # This check turned WebGPU on for itself, but the user's own browser has its own settings.
    if system == "Linux" or (firefox and lines):
        lines.append(
            f"For the notebook page, {_FIREFOX_SETTINGS}."
            if firefox
            else f"tablab's window needs no setting. In your usual browser, {_CHROMIUM_SETTINGS}."
        )
    return lines


def _describe(adapter: Message | None) -> None:
    if adapter is None:
        _row("adapter", "none")
        return
    _row("adapter", f"{adapter['name']} ({'software' if adapter['is_software'] else 'hardware'})")
    _row("features", ", ".join(adapter["features"]) or "none")
    for label, name, show in _LIMITS:
        _row(label, show(adapter["limits"][name]))


def _test(kernel: HeadlessKernel, label: str, code: str) -> bool:
    messages: list[Message] = []
    reply = kernel.request("execute", {"code": code}, messages.append, _TIMEOUT_SECONDS)
    if reply["status"] != "ok":
        _row(label, f"failed: {reply['ename']}: {reply['evalue']}")
        return False
    _row(label, "".join(message["content"].get("text", "") for message in messages).strip())
    return True


def _row(label: str, value: object) -> None:
    print(f"{label:19}{value}", flush=True)
