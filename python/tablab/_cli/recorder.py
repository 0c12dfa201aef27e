"""Turns the kernel's messages into the outputs that a notebook stores."""

from __future__ import annotations

from typing import Any

Output = dict[str, Any]


class Recorder:
    def __init__(self) -> None:
        self._outputs: list[Output] = []
        self._displays: dict[str, list[Output]] = {}
        self._unjoined: list[str] = []
        self._clear_before_next = False

    def begin_cell(self) -> list[Output]:
        """The list that the next cell's outputs go to. It is whole after `flush`."""
        self.flush()
        self._outputs, self._clear_before_next = [], False
        return self._outputs

    def record(self, msg_type: str, content: dict[str, Any]) -> None:
        display_id = content.get("transient", {}).get("display_id")
        if display_id:
            for shown in self._displays.setdefault(display_id, []):
                shown.update(data=content["data"], metadata=content["metadata"])
        if msg_type == "clear_output":
            self._clear_before_next = content["wait"]
            if not content["wait"]:
                self._clear()
        elif msg_type in ("stream", "display_data", "execute_result", "error"):
            fields = {name: value for name, value in content.items() if name != "transient"}
            output = {"output_type": msg_type, **fields}
            self._add(output)
            if display_id:
                self._displays[display_id].append(output)

    def flush(self) -> None:
        if self._unjoined:
            self._outputs[-1]["text"] += "".join(self._unjoined)
            self._unjoined.clear()

    def _add(self, output: Output) -> None:
        if self._clear_before_next:
            self._clear()
        is_stream = output["output_type"] == "stream"
        if is_stream and self._outputs and self._outputs[-1].get("name") == output["name"]:
            self._unjoined.append(output["text"])
        else:
            self.flush()
            self._outputs.append(output)

    def _clear(self) -> None:
        self._outputs.clear()
        self._unjoined.clear()
        self._clear_before_next = False
