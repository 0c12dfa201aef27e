"""What Windows does differently, with fakes in its place."""

import contextlib
import json
import os
import sys
from types import SimpleNamespace

import pytest

from tablab._notebooks import replacing, windows
from tablab._server.folder import Folder
from tablab._server.kernel_files import KernelFiles
from tablab._server.kernel_routes import Call
from tablab._server.permissions import Permissions


def call(folder, name, **arguments):
    return KernelFiles(Folder(folder, Permissions())).handlers()[name](Call(arguments, b""))


@pytest.fixture
def scanner(monkeypatch):
    """Makes `os.replace` fail as many times as `holds` says."""
    state, replace = SimpleNamespace(holds=0), os.replace

    def blocked(source, target):
        if state.holds:
            state.holds -= 1
            error = PermissionError(13, "The file is being used by another process")
            error.winerror = 32
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", blocked)
    monkeypatch.setattr(windows, "_PAUSES", (0, 0, 0))
    return state


def test_a_replace_outlasts_a_scanner(folder, scanner):
    scanner.holds = 3
    with replacing(folder / "a") as file:
        file.write(b"saved")
    scanner.holds = 3
    call(folder, "files.rename", path="a", to="b")
    assert (folder / "b").read_bytes() == b"saved"


def test_a_file_that_stays_locked_is_kept_and_reported(folder, scanner):
    (folder / "a").write_bytes(b"old")
    scanner.holds = 4
    with pytest.raises(PermissionError), replacing(folder / "a") as file:
        file.write(b"new")
    assert [path.read_bytes() for path in folder.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        (r"C:\work\a", r"\\?\C:\work\a"),
        (r"\\nas\share\a", r"\\?\UNC\nas\share\a"),
        (r"\\?\C:\work", r"\\?\C:\work"),
    ],
)
def test_paths_take_the_form_that_may_be_long(monkeypatch, path, expected):
    monkeypatch.setattr(sys, "platform", "win32")
    assert windows.extended(path) == expected


def test_a_listing_gives_the_identity_that_a_read_gives(folder, monkeypatch):
    (folder / "a").touch()
    real = (folder / "a").stat()
    without_inode = os.stat_result((real.st_mode, 0, *real[2:]))
    entry = SimpleNamespace(
        name="a", path=str(folder / "a"), is_file=lambda **_: True, stat=lambda: without_inode
    )
    monkeypatch.setattr(os, "scandir", lambda _: contextlib.nullcontext([entry]))
    ((_, listed),) = json.loads(call(folder, "files.list", path="").data)
    assert listed == call(folder, "files.read", path="a", position=0, length=1).value
