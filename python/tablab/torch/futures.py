"""A value that is set later. With one thread, it must be set before it is waited for."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Generic, TypeVar

T = TypeVar("T")
S = TypeVar("S")


class Future(Generic[T]):
    def __init__(self, *, devices: Sequence[object] | None = None) -> None:
        self._state: futures.Future[T] = futures.Future()

    def done(self) -> bool:
        return self._state.done()

    def wait(self) -> T:
        return self._state.result()

    def value(self) -> T:
        if not self.done():
            raise RuntimeError("the Future has no value yet")
        return self.wait()

    def set_result(self, result: T) -> None:
        self._state.set_result(result)

    def set_exception(self, result: BaseException) -> None:
        self._state.set_exception(result)

    def add_done_callback(self, callback: Callable[[Future[T]], object]) -> None:
        self._state.add_done_callback(lambda _: callback(self))

    def then(self, callback: Callable[[Future[T]], S]) -> Future[S]:
        following: Future[S] = Future()

        def finish(done: Future[T]) -> None:
            try:
                following.set_result(callback(done))
            except Exception as error:
                following.set_exception(error)

        self.add_done_callback(finish)
        return following


def collect_all(futures: Sequence[Future[T]]) -> Future[list[Future[T]]]:
    """A future that is done when all of these are."""
    combined: Future[list[Future[T]]] = Future()

    def check(_: object = None) -> None:
        if not combined.done() and all(each.done() for each in futures):
            combined.set_result(list(futures))

    for each in futures:
        each.add_done_callback(check)
    check()
    return combined


def wait_all(futures: Sequence[Future[T]]) -> list[T]:
    return [each.wait() for each in futures]
