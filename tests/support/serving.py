"""A tablab server in a process of its own, which a test can suspend or kill."""

import multiprocessing
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from tablab._server import Server

_context = multiprocessing.get_context("forkserver")
# With these loaded once, a server starts in milliseconds.
_context.set_forkserver_preload(
    ["tablab._server", "uvicorn.protocols.http.h11_impl", "anyio._backends._asyncio", "pytest"]
)


class Served(NamedTuple):
    folder: Path
    pid: int
    port: int
    token: str

    def url(self, page=""):
        return f"http://127.0.0.1:{self.port}/{page}#token={self.token}"


def _serve(folder, pipe):
    with Server(folder) as server:
        pipe.send((server.port, server.tokens.page))
        threading.Event().wait()


@contextmanager
def killed_afterwards(folder):
    """The block ends with SIGKILL."""
    ours, theirs = _context.Pipe()
    process = _context.Process(target=_serve, args=(folder, theirs))
    process.start()
    theirs.close()
    try:
        yield Served(folder, process.pid, *ours.recv())
    finally:
        process.kill()
        process.join()
