"""A folder that is exported below a sub-path of a file server that sends no special header."""

import functools
import http.server
import threading
from contextlib import contextmanager

import nbformat

from support.page import code
from tablab._cli import main


class PlainFiles(http.server.SimpleHTTPRequestHandler):
    def guess_type(self, path):
        known = {"html": "text/html", "js": "text/javascript"}
        return known.get(path.rpartition(".")[2], "application/octet-stream")

    def log_message(self, *arguments):
        pass


class Course:
    def __init__(self, root, port):
        self.folder = root / "course"
        self.output = root / "www" / "class" / "2 b"
        self.url = f"http://127.0.0.1:{port}/class/2%20b/"

    def write(self, name, *sources):
        write_notebook(self.folder / name, *sources)

    def export(self):
        assert main(["export", "site", str(self.folder), "--output", str(self.output)]) == 0


def write_notebook(path, *sources):
    """The same sources give the same bytes."""
    cells = [code(source, id=f"c{number}") for number, source in enumerate(sources)]
    path.parent.mkdir(parents=True, exist_ok=True)
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


@contextmanager
def hosted_course(root):
    handler = functools.partial(PlainFiles, directory=root / "www")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as host:
        threading.Thread(target=host.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield Course(root, host.server_port)
        finally:
            host.shutdown()
