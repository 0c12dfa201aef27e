"""Several like runtimes as one. Two kernels of one release differ by more than a baseline may."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from bench.runtimes.base import Message, Runtime


class SeveralRuntimes(Runtime):
    """Each takes its turn at a side's samples. Other requests go to all of them."""

    def __init__(self, start: Callable[[], Runtime], count: int) -> None:
        with ExitStack() as stack:
            self._runtimes = [stack.enter_context(closing(start())) for _ in range(count)]
            self._cleanup = stack.pop_all()
        self._turns: Counter[str] = Counter()

    def exchange(self, request: Message, limit: float) -> Message:
        if request["command"] == "sample":
            self._turns[request["side"]] += 1
            turn = self._turns[request["side"]] % len(self._runtimes)
            return self._runtimes[turn].exchange(request, limit)
        with ThreadPoolExecutor(len(self._runtimes)) as pool:
            pending = [pool.submit(each.exchange, request, limit) for each in self._runtimes]
        replies = [each.result() for each in pending]
        failures = [reply for reply in replies if "error" in reply]
        return failures[0] if failures else replies[0]

    def close(self) -> None:
        self._cleanup.close()
