"""The switches with which tablab starts a Chromium, Chrome or Edge, with or without a window."""

from __future__ import annotations

import os
import sys
from pathlib import Path

# Experimental GPU features are only for a profile that can reach no web site.
_CONFINED = (
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-background-timer-throttling",
    "--disable-component-update",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-quic",
    "--disable-sync",
    "--password-store=basic",
    "--use-mock-keychain",
)
# It gives WebGPU on Linux, and subgroup matrices everywhere. Bounds checks stay on.
_WEBGPU = "--enable-unsafe-webgpu"
_GPU_VENDORS = ("0x10de", "0x1002", "0x8086")


def basic(profile: Path) -> list[str]:
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return [*_CONFINED, _WEBGPU, f"--user-data-dir={profile}", *["--no-sandbox"] * is_root]


def for_whole_gpu(has_window: bool) -> list[str]:
    """What a driver may fail with. Without a real GPU, Vulkan can hang the browser."""
    if sys.platform != "linux":
        # Windows ignores a page's power preference.
        return ["--enable-gpu", "--force_high_performance_gpu"]
    if not _linux_has_gpu():
        return []
    switches = [
        "--enable-gpu",
        "--ignore-gpu-blocklist",
        "--use-angle=vulkan",
        "--enable-dawn-features=vulkan_enable_f16_on_nvidia",
    ]
    if not has_window:
        return [*switches, "--enable-features=Vulkan", "--disable-vulkan-surface"]
    # Chromium has no Vulkan on Wayland, whose desktops also offer X11.
    x11 = ["--ozone-platform=x11"] if os.environ.get("DISPLAY") else []
    return [*switches, "--enable-features=Vulkan,VulkanFromANGLE", *x11]


def _linux_has_gpu() -> bool:
    vendors = (
        Path("/sys/class/drm", node.name, "device/vendor")
        for node in Path("/dev/dri").glob("render*")
    )
    return Path("/dev/nvidiactl").exists() or any(
        vendor.exists() and vendor.read_text().strip() in _GPU_VENDORS for vendor in vendors
    )
