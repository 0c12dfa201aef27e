"""Git repositories to clone from."""

import os
import subprocess
import threading
from contextlib import contextmanager
from wsgiref.simple_server import make_server

from dulwich import porcelain
from dulwich.repo import Repo


def commit(folder, files):
    """Commit the folder with these files changed, or removed if None, and give the commit's id."""
    if not (folder / ".git").exists():
        folder.mkdir(exist_ok=True)
        Repo.init(str(folder), default_branch=b"main").close()
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        if text is None:
            porcelain.remove(folder, [folder / name])
        else:
            (folder / name).write_text(text)
    porcelain.add(folder)
    who = b"Test <test@example.org>"
    return porcelain.commit(folder, b"Change", author=who, committer=who).decode()


@contextmanager
def serving(folder):
    """Serve the repository on loopback with the real Git, and give the host and port."""

    def answer(request, start):
        command = ["git", "upload-pack", "--stateless-rpc", str(folder)]
        env = os.environ | {"GIT_PROTOCOL": request.get("HTTP_GIT_PROTOCOL", "")}
        if request["REQUEST_METHOD"] == "GET":
            start("200 OK", [("Content-Type", "application/x-git-upload-pack-advertisement")])
            greeting = b"001e# service=git-upload-pack\n0000"
            return [greeting + subprocess.check_output([*command, "--advertise-refs"], env=env)]
        start("200 OK", [("Content-Type", "application/x-git-upload-pack-result")])
        body = request["wsgi.input"].read(int(request["CONTENT_LENGTH"]))
        return [subprocess.check_output(command, input=body, env=env)]

    with make_server("127.0.0.1", 0, answer) as started:
        threading.Thread(target=started.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{started.server_port}"
        finally:
            started.shutdown()
