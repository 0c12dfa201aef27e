"""The kernel's only line to the world outside its worker (web/src/kernel/host-bridge.ts)."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, NamedTuple, NoReturn

bridge: Any = None
# The request that new output belongs to.
parent_id: str | None = None


class HostError(RuntimeError):
    def __init__(self, kind: str, message: str) -> None:
        super().__init__(message)
        self.kind = kind


class Reply(NamedTuple):
    value: Any
    data: bytearray


def connect(host_bridge: Any) -> None:
    global bridge
    bridge = host_bridge


def publish(msg_type: str, content: Mapping[str, object]) -> None:
    """Send a Jupyter message to the page."""
    bridge.publish(json.dumps({"msg_type": msg_type, "parent_id": parent_id, "content": content}))


def call(method: str, payload: bytes | memoryview | None = None, /, **arguments: object) -> Reply:
    """Block until the page's `Host` has answered. Stop raises KeyboardInterrupt."""
    text = bridge.call(method, json.dumps(arguments), payload)
    if not isinstance(text, str):
        raise_stop()
    reply = json.loads(text)
    if "error" in reply:
        raise HostError(reply["kind"], reply["error"])
    data = bytearray(reply["size"])
    if data and not bridge.copyReply(data):
        raise_stop()
    return Reply(reply["value"], data)


def raise_stop() -> NoReturn:
    bridge.clearStop()
    raise KeyboardInterrupt
