"""Finding a browser, `tablab doctor`, and the kernel in Firefox."""

import json
import os
import shutil
from pathlib import Path
from urllib.request import url2pathname

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import torch
from support.command_line import tablab
from tablab._cli import browser, discovery, doctor
from tablab._cli.errors import UsageError


def program_at(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o755)
    return str(path)


@pytest.mark.parametrize(
    ("platform", "variable", "firefox", "chromium"),
    [
        (
            "win32",
            "LOCALAPPDATA",
            "Mozilla Firefox/firefox.exe",
            "Google/Chrome/Application/chrome.exe",
        ),
        (
            "win32",
            "PROGRAMFILES(X86)",
            "Mozilla Firefox/firefox.exe",
            "Microsoft/Edge/Application/msedge.exe",
        ),
        (
            "darwin",
            "HOME",
            "Applications/Firefox.app/Contents/MacOS/firefox",
            "Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
        ),
        ("freebsd", "PATH", "firefox-esr", "chromium"),
    ],
)
def test_browsers_are_found_in_the_usual_places(tmp_path, platform, variable, firefox, chromium):
    environment = {"PATH": str(tmp_path / "empty"), variable: str(tmp_path)}
    with pytest.raises(UsageError, match="set TABLAB_BROWSER"):
        discovery.find_browser(platform, environment)
    for place in (firefox, chromium):
        expected = program_at(tmp_path / place)
        assert discovery.find_browser(platform, environment) == expected
    chosen = {**environment, "TABLAB_BROWSER": str(tmp_path / firefox)}
    assert discovery.is_firefox(discovery.find_browser(platform, chosen))


@pytest.mark.parametrize("is_snap", [False, True])
def test_the_users_browser_gets_the_token_by_a_private_file(tmp_path, monkeypatch, is_snap):
    if is_snap:
        program_at(tmp_path / "snaps" / "firefox")
    monkeypatch.setattr(browser, "_SNAP_PROGRAMS", tmp_path / "snaps")
    monkeypatch.setattr(browser, "_START_SECONDS", 0)
    monkeypatch.setenv("HOME", str(tmp_path))
    opened = []

    def show(address):
        page = Path(url2pathname(address.removeprefix("file://")))
        opened.append((page, page.stat().st_mode & 0o777, page.read_text()))

    monkeypatch.setattr(browser.webbrowser, "open", show)
    browser.open_page("http://127.0.0.1:1/#token=t0ken")
    ((page, mode, content),) = opened
    assert "#token=t0ken" in content and "t0ken" not in str(page)
    assert (mode, page.parents[1] == tmp_path, page.exists()) == (0o600, is_snap, False)


@pytest.mark.browser
def test_doctor_reports_browser_adapter_limits_and_isolation():
    done = tablab("doctor")
    rows = {line[:19].strip(): line[19:] for line in done.stdout.splitlines()}
    assert done.returncode == 0, done.stdout + done.stderr
    assert rows["browser"] == discovery.find_browser()
    assert rows["isolation"] == "on" and rows["largest buffer"].endswith("iB")
    assert rows["GPU test"].startswith("passed")


def test_doctor_says_what_to_change():
    assert "about:config" in " ".join(doctor.advice(None, True, "Windows"))
    assert "Vulkan driver" in " ".join(doctor.advice({"is_software": True}, False, "Linux"))
    assert doctor.advice({"is_software": False}, False, "Darwin") == []
    assert "about:config" in " ".join(doctor.advice({"is_software": False}, True, "Linux"))


@pytest.mark.browser
def test_firefox_runs_tensors_and_simulations(tmp_path):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    if not firefox and not os.environ.get("CI"):
        pytest.skip("Firefox is not installed")
    script = shutil.copy(Path(__file__).with_name("firefox_program.py"), tmp_path)
    done = tablab("run", script, "--device", "gpu", TABLAB_BROWSER=firefox or "firefox")
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert "Firefox" in found["browser"] and found["dispatches"] > 50 and found["fallbacks"] == 0

    program = {"__name__": "reference"}
    exec(Path(script).read_text(), program)
    for name, expected in program["tensor_results"](torch, "cpu").items():
        np.testing.assert_allclose(found["tensors"][name], expected, 2e-4, 2e-5, err_msg=name)
    for method, ends in found["simulations"].items():
        for damping, end in zip(program["DAMPINGS"], ends, strict=True):
            exact = solve_ivp(
                program["pendulum"], (0, 2), [1, 0], args=[damping], rtol=1e-9, atol=1e-9
            )
            np.testing.assert_allclose(end, exact.y[:, -1], atol=2e-4, err_msg=method)
