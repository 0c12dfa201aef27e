"""A tablab server in a process of its own, which a test can kill."""

import multiprocessing
import threading
from contextlib import contextmanager

from tablab._server import Server

_context = multiprocessing.get_context("forkserver")
# With these loaded once, a server starts in milliseconds.
_context.set_forkserver_preload(
    ["tablab._server", "uvicorn.protocols.http.h11_impl", "anyio._backends._asyncio", "pytest"]
)


def _serve(folder, pipe):
    with Server(folder) as server:
        pipe.send((server.port, server.tokens.page))
        threading.Event().wait()


@contextmanager
def killed_afterwards(folder):
    """Gives the port and the page's token. The block ends with SIGKILL."""
    ours, theirs = _context.Pipe()
    process = _context.Process(target=_serve, args=(folder, theirs))
    process.start()
    theirs.close()
    try:
        yield ours.recv()
    finally:
        process.kill()
        process.join()
