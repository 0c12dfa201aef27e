"""Colab's secrets. tablab stores none, so they come from the environment or a prompt."""

import getpass
import os


def get(key: str) -> str:
    return os.environ.get(key) or getpass.getpass(f"{key}: ")
