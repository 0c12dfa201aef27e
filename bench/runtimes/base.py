"""A place where programs run. Its other end is programs/agent.py or peers/agent.js."""

from __future__ import annotations

import queue
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

Message = dict[str, Any]

BENCH = Path(__file__).resolve().parents[1]
START_SECONDS = 180


class ProgramError(Exception):
    """The program raised. The runtime can go on."""


class RuntimeLostError(Exception):
    """The process or page behind the runtime is gone."""


class Runtime(ABC):
    def call(self, request: Message, limit: float) -> Message:
        reply = self.exchange(request, limit)
        if "error" in reply:
            raise ProgramError(reply["error"])
        return reply

    def describe(self) -> Message:
        """The versions and the adapter in use."""
        return self.call({"command": "describe"}, START_SECONDS)

    @abstractmethod
    def exchange(self, request: Message, limit: float) -> Message:
        """Raises TimeoutError after `limit` seconds."""

    @abstractmethod
    def close(self) -> None: ...


def await_reply(
    replies: queue.Queue[Message], limit: float, exit_reason: Callable[[], str | None]
) -> Message:
    deadline = time.monotonic() + limit
    while time.monotonic() < deadline:
        try:
            return replies.get(timeout=0.25)
        except queue.Empty:
            if reason := exit_reason():
                raise RuntimeLostError(reason) from None
    raise TimeoutError


def program_sources() -> dict[str, str]:
    """The text of bench/programs by path, for a Python that cannot see our disk."""
    paths = [BENCH / "__init__.py", *sorted((BENCH / "programs").glob("*.*"))]
    return {path.relative_to(BENCH.parent).as_posix(): path.read_text("utf-8") for path in paths}
