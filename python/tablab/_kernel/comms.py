"""Jupyter's comms, over which widgets talk with their views."""

from __future__ import annotations

import base64
import threading
from collections.abc import Mapping
from typing import Any

import comm
from comm.base_comm import BaseComm

from tablab._kernel import host
from tablab._kernel.outputs import Outlet


class _Comm(BaseComm):  # type: ignore[misc]
    outlet: Outlet
    # An Output widget captures only where its comm has a kernel.
    kernel = True
    _is_output_widget = False

    def publish_msg(
        self,
        msg_type: str,
        data: Any = None,
        metadata: object = None,
        buffers: Any = None,
        **keys: object,
    ) -> None:
        self._follow_capture((data or {}).get("state"))
        content = {"comm_id": self.comm_id, "data": data or {}, **keys}
        host.publish(msg_type, content, metadata=metadata or {}, buffers=buffers or [])

    def _follow_capture(self, state: object) -> None:
        """An Output widget holds a `msg_id` for as long as code runs inside `with` it."""
        if not isinstance(state, dict):
            return
        self._is_output_widget |= state.get("_model_name") == "OutputModel"
        if self._is_output_widget and "msg_id" in state:
            captures = self.outlet.captures
            captures.pop(self._capture, None)
            if state["msg_id"]:
                captures[self._capture] = threading.get_ident()

    def _capture(self, msg_type: str, content: Mapping[str, object]) -> None:
        self.send({"method": "custom", "content": {"msg_type": msg_type, "content": content}})


def install(outlet: Outlet) -> None:
    _Comm.outlet = outlet
    comm.create_comm = _Comm


def deliver(message: dict[str, Any]) -> None:
    """Hand a comm_open, comm_msg or comm_close from the page to its owner."""
    message["buffers"] = [memoryview(base64.b64decode(part)) for part in message.get("buffers", ())]
    message["header"] = {"msg_id": host.parent_id, "msg_type": message["msg_type"]}
    getattr(comm.get_comm_manager(), message["msg_type"])(None, None, message)
