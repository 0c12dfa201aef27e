"""Drives Chromium through a pipe, for what Playwright cannot do: it never lets a tab be hidden."""

import contextlib
import json
import subprocess
import tempfile
import time
from pathlib import Path

from tablab._cli.browser import _chromium_flags
from tablab._cli.discovery import find_browser

PATIENCE_SECONDS = 240


@contextlib.contextmanager
def chromium():
    """A browser that throttles hidden tabs, as the user's own does."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = [flag for flag in _chromium_flags(Path(profile)) if "throttling" not in flag]
        # Chromium takes its commands on descriptor 3, and answers on 4.
        redirect = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
        command = [*redirect, find_browser(), *flags, "--remote-debugging-pipe"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield process


class DevToolsTab:
    def __init__(self, process):
        self._process = process
        self._session = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        while True:
            reply = json.loads(b"".join(iter(self._read_byte, b"\0")))
            if "id" in reply:
                return reply.get("result", {})

    def _read_byte(self):
        if byte := self._process.stdout.read(1):
            return byte
        raise EOFError("the browser has ended")

    def value(self, script):
        return self.call("Runtime.evaluate", expression=script)["result"].get("value")

    def succeeds(self, script):
        reply = self.call("Runtime.evaluate", expression=script)
        return "result" in reply and "exceptionDetails" not in reply

    def when(self, selector, action="click()"):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self.succeeds(f"document.querySelector({selector!r}).{action}"):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the page never showed {selector}")
            time.sleep(0.2)
