"""IPython's shell, with its outputs sent to the page as Jupyter messages."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

from tablab._kernel import host


class OutputStream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, name: str) -> None:
        self._name = name

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        if text:
            host.publish("stream", {"name": self._name, "text": text})
        return len(text)


def _bundle(data: Mapping[str, object], metadata: object) -> dict[str, object]:
    encoded = {
        mime: base64.b64encode(value).decode() if isinstance(value, bytes) else value
        for mime, value in data.items()
    }
    return {"data": encoded, "metadata": metadata or {}}


class _Publisher(DisplayPublisher):  # type: ignore[misc]
    def publish(
        self,
        data: Mapping[str, object],
        metadata: object = None,
        *,
        transient: object = None,
        update: bool = False,
        **_: object,
    ) -> None:
        content = {**_bundle(data, metadata), "transient": transient or {}}
        host.publish("update_display_data" if update else "display_data", content)

    def clear_output(self, wait: bool = False) -> None:
        host.publish("clear_output", {"wait": wait})


class _ResultHook(DisplayHook):  # type: ignore[misc]
    def write_output_prompt(self) -> None:
        """The page draws the prompt."""

    def write_format_data(self, data: Mapping[str, object], metadata: object = None) -> None:
        content = {**_bundle(data, metadata), "execution_count": self.prompt_count}
        host.publish("execute_result", content)


class Shell(InteractiveShell):  # type: ignore[misc]
    def _showtraceback(self, kind: type[BaseException], error: object, lines: list[str]) -> None:
        host.publish("error", {"ename": kind.__name__, "evalue": str(error), "traceback": lines})


def create_shell() -> Any:
    config = Config()
    config.HistoryManager.enabled = False
    return Shell.instance(config=config, display_pub_class=_Publisher, displayhook_class=_ResultHook)
