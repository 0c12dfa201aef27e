import json
import os
import subprocess
import sys
import time


def tablab(*arguments, stdin="", timeout=280, **environment):
    """Run the `tablab` command as a user would."""
    return subprocess.run(
        [sys.executable, "-m", "tablab", *map(str, arguments)],
        input=stdin,
        capture_output=True,
        text=True,
        timeout=timeout,
        env={**os.environ, **environment},
    )


def write_notebook(path, *cells):
    """Each cell is its code, or its code and a tag."""
    pairs = [(cell,) if isinstance(cell, str) else cell for cell in cells]
    blank = {"cell_type": "code", "outputs": [], "execution_count": None}
    stored = [
        {**blank, "id": f"cell-{number}", "source": code, "metadata": {"tags": tags}}
        for number, (code, *tags) in enumerate(pairs)
    ]
    path.write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 5, "metadata": {}, "cells": stored})
    )
    return path


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    os.utime(path, (time.time() - 60,) * 2)
    return str(path)
