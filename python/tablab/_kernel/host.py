"""The kernel's only line to the world outside its worker (web/src/kernel/host-bridge.ts)."""

from __future__ import annotations

import base64
import datetime
import json
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, NoReturn

bridge: Any = None
# The request that new output belongs to.
parent_id: str | None = None
# Hears that Stop is about to be raised, perhaps in another thread than it was meant for.
before_stop: Callable[[], None] = lambda: None  # noqa: E731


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


def encode(msg_type: str, content: Mapping[str, object], **envelope: object) -> str:
    message = {"msg_type": msg_type, "parent_id": parent_id, "content": content, **envelope}
    try:
        return json.dumps(message, default=_jsonable, allow_nan=False)
    except ValueError:
        # JSON has no NaN or infinity. Jupyter sends their names.
        loose = json.dumps(message, default=_jsonable)
        return json.dumps(json.loads(loose, parse_constant=str))


def publish(msg_type: str, content: Mapping[str, object], **envelope: object) -> None:
    """Send a Jupyter message to the page."""
    bridge.publish(encode(msg_type, content, **envelope))


def _jsonable(value: Any) -> object:
    if isinstance(value, (bytes, bytearray, memoryview)):
        return base64.b64encode(bytes(value)).decode()
    if isinstance(value, datetime.date):
        return value.isoformat()
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(f"a {type(value).__name__} cannot be sent to the page as JSON")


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
    __tracebackhide__ = True
    before_stop()
    bridge.clearStop()
    raise KeyboardInterrupt
