"""Settings with which huggingface_hub and transformers suit the kernel. A cell can change them."""

from __future__ import annotations

import os
from functools import partial
from types import ModuleType
from typing import Any

from tablab import gpu
from tablab._kernel.workspace import downloads, visible_paths
from tablab._kernel.workspace.hints import MOUNT_POINT
from tablab._kernel.workspace.hooks import after_import

_DEFAULTS = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    # The opened folder has no links, which costs space only if two revisions share a file.
    "HF_HUB_DISABLE_SYMLINKS_WARNING": "1",
    # Otherwise a thread asks the hub to convert each model that has only a .bin file.
    "DISABLE_SAFETENSORS_CONVERSION": "1",
    # Its threads would read all weights before any is converted.
    "HF_DEACTIVATE_ASYNC_LOAD": "1",
    # They are native code, for which the package `kernels` is left out.
    "USE_HUB_KERNELS": "NO",
}
_MORE_THAN_ANY_MODEL = 1 << 40
_CACHE = f"{MOUNT_POINT}/huggingface_cache"
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "XDG_CACHE_HOME")
# A lock binds no other kernel, and `scan_cache_dir` would take `_locks` for a broken repository.
_RENAMED = {".locks": "/tmp/huggingface_locks", ".no_exist": "no_exist"}
_DOWNLOADERS = ("file_download", "_snapshot_download", "_local_folder", "_tree_cache")


def install() -> None:
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    after_import("huggingface_hub.constants", _keep_cache_on_disk)
    after_import("huggingface_hub.utils.tqdm", _show_progress)
    after_import("huggingface_hub.utils._http", _accept_denials)
    after_import("accelerate.utils.modeling", _offer_one_device)
    after_import("transformers.modeling_utils", _allocate_as_needed)
    for module in _DOWNLOADERS:
        after_import(f"huggingface_hub.{module}", partial(visible_paths.adapt, renamed=_RENAMED))


def _keep_cache_on_disk(constants: Any) -> None:
    """Only the downloads move. The token of `login()` stays in memory, out of a shared folder."""
    if not any(name in os.environ for name in _CACHE_VARIABLES):
        constants.HF_HUB_CACHE = constants.HUGGINGFACE_HUB_CACHE = _CACHE


def _show_progress(progress: Any) -> None:
    """Its answer None leaves bars to terminals and widgets, and a cell's output is neither."""
    if is_disabled := getattr(progress, "is_tqdm_disabled", None):
        progress.is_tqdm_disabled = lambda log_level: bool(is_disabled(log_level))


def _accept_denials(http: Any) -> None:
    """It would retry for 23 s, several times for a model that is in the cache."""
    retry: Any = getattr(http, "_http_backoff_base", None)

    def retry_unless_denied(method: str, url: str, **options: object) -> object:
        if downloads.denial_of(str(url)):
            options["max_retries"] = 0
        return retry(method, url, **options)

    http._http_backoff_base = retry_unless_denied


def _allocate_as_needed(modeling: ModuleType) -> None:
    """It would make one buffer of the whole model's size, for CUDA's allocator to divide."""
    vars(modeling).update(caching_allocator_warmup=lambda *_, **__: None)


def _offer_one_device(modeling: Any) -> None:
    """`device_map="auto"` asks how much memory is free, which a browser does not tell."""

    def get_max_memory(max_memory: dict[Any, Any] | None = None) -> dict[Any, int]:
        if max_memory is None:
            return {0 if gpu.is_available() else "cpu": _MORE_THAN_ANY_MODEL}
        to_bytes = modeling.convert_file_size_to_int
        return {key: to_bytes(n) if isinstance(n, str) else n for key, n in max_memory.items()}

    modeling.get_max_memory = get_max_memory
