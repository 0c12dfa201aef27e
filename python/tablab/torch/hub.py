"""Downloading weights, and loading models that need no code from the network."""

from __future__ import annotations

import hashlib
import importlib
import os
import re
import runpy
import shutil
import sys
import urllib.request
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

from tablab.torch.serialization import load as load_file

HASH_REGEX = re.compile(r"-([a-f0-9]+)\.")

_folder: str | None = None


def _get_torch_home() -> str:
    cache = os.environ.get("XDG_CACHE_HOME", "~/.cache")
    return os.path.expanduser(os.environ.get("TORCH_HOME", os.path.join(cache, "torch")))


def get_dir() -> str:
    return _folder or os.path.join(_get_torch_home(), "hub")


def set_dir(d: str | os.PathLike[str]) -> None:
    global _folder
    _folder = os.path.expanduser(d)


def download_url_to_file(
    url: str, dst: str | os.PathLike[str], hash_prefix: str | None = None, progress: bool = True
) -> None:
    """`dst` appears only once it is whole, and its SHA-256 starts with `hash_prefix`."""
    target = Path(dst).expanduser()
    partial = target.with_name(f"{target.name}.partial")
    if progress:
        print(f'Downloading: "{url}" to {target}', file=sys.stderr)
    try:
        with urllib.request.urlopen(url) as response, partial.open("wb") as file:
            shutil.copyfileobj(response, file, 1 << 22)
            if getattr(response, "length", None):
                raise OSError(f"the download of {url} ended {response.length} bytes early")
        if hash_prefix is not None:
            with partial.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            if not digest.startswith(hash_prefix):
                raise RuntimeError(f'invalid hash value (expected "{hash_prefix}", got "{digest}")')
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def load_state_dict_from_url(
    url: str,
    model_dir: str | None = None,
    map_location: Any = None,
    progress: bool = True,
    check_hash: bool = False,
    file_name: str | None = None,
    weights_only: bool = True,
) -> Any:
    name = file_name or os.path.basename(urlparse(url).path)
    path = Path(model_dir or Path(get_dir(), "checkpoints"), name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        named_hash = HASH_REGEX.search(name) if check_hash else None
        download_url_to_file(url, path, named_hash[1] if named_hash else None, progress)
    return load_file(path, map_location, weights_only=weights_only)


def load(repo_or_dir: Any, model: str, *args: Any, source: str = "github", **kwargs: Any) -> Any:
    """Build a model from a local folder's hubconf.py, or one of "pytorch/vision"."""
    for fetch_option in ("trust_repo", "force_reload", "verbose", "skip_validation"):
        kwargs.pop(fetch_option, None)
    if source == "local":
        sys.path.insert(0, os.fspath(repo_or_dir))
        try:
            entries = runpy.run_path(os.path.join(repo_or_dir, "hubconf.py"))
            if not callable(entries.get(model)):
                raise RuntimeError(f"Cannot find callable {model} in hubconf")
            return entries[model](*args, **kwargs)
        finally:
            sys.path.remove(os.fspath(repo_or_dir))
    if repo_or_dir.partition(":")[0] == "pytorch/vision":
        models = importlib.import_module("torchvision.models")
        # The repository also offers `get_model_weights` and `get_weight`.
        return (getattr(models, model, None) or models.get_model_builder(model))(*args, **kwargs)
    raise NotImplementedError(
        f"tablab does not fetch code from {repo_or_dir}. Put the repository in your folder and "
        "pass its path with source='local'"
    )
