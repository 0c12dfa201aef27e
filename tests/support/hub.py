"""Published models' files. A user's machine may be unable to get them, but never CI."""

import os
import urllib.request
from pathlib import Path

import pytest

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "tablab-tests")


def download(model, name):
    path = CACHE / model / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".partial{os.getpid()}")
        try:
            urllib.request.urlretrieve(
                f"https://huggingface.co/{model}/resolve/main/{name}", partial
            )
        except OSError as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {model}: {error}")
        partial.replace(path)
    return path
