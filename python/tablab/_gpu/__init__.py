"""The command stream, buffer pool and pipeline cache, over a browser or native executor."""

from tablab._gpu.device import Device, current_device, find_device, get_device, install_executor
from tablab._gpu.pipelines import Shader
from tablab._gpu.pool import Buffer

__all__ = [
    "Buffer",
    "Device",
    "Shader",
    "current_device",
    "find_device",
    "get_device",
    "install_executor",
]
