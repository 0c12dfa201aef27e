"""The gate before every route, and the paths that no route accepts."""

import json
import os
import re
import subprocess
import sys

import httpx
import pytest
from starlette.routing import Route

from tablab._server import kernel_batches
from tablab._server.permissions import Permission

PUBLIC = ("/", "/headless", "/assets/tablab.zip")


def every_route(server):
    routes = [route for route in server.app.routes if isinstance(route, Route)]
    found = [
        (method, route.path.format(call="files.stat"))
        for route in routes
        for method in route.methods
    ]
    return [*found, ("GET", "/assets/web/page.js"), ("GET", "/api/unknown")]


def test_every_route_wants_its_own_token(server, page):
    del page.headers["Authorization"]
    tokens = server.tokens
    for method, path in every_route(server):
        if path in PUBLIC or path.startswith("/assets/"):
            continue
        others = tokens.page if path.startswith("/api/kernel/") else tokens.kernel
        for headers in (
            {},
            {"Authorization": "Bearer"},
            {"Authorization": f"Bearer {others}"},
            {"Cookie": f"token={tokens.page}"},
        ):
            answer = page.request(
                method, f"{server.origin}{path}?token={tokens.page}", headers=headers
            )
            assert answer.status_code == 403, (method, path, headers)


def test_every_route_refuses_a_foreign_host_or_origin(server, page):
    foreign = [
        {"Host": f"example.test:{server.port}"},
        {"Host": f"example.test:{server.port}", "Origin": f"http://example.test:{server.port}"},
        {"Host": "127.0.0.1"},
        {"Origin": f"{server.origin}0"},
        {"Origin": f"{server.origin}.example.test"},
        {"Origin": "null"},
    ]
    for method, path in every_route(server):
        token = server.tokens.kernel if path.startswith("/api/kernel/") else server.tokens.page
        for headers in foreign:
            sent = {"Authorization": f"Bearer {token}", **headers}
            answer = page.request(method, server.origin + path, headers=sent)
            assert answer.status_code == 403, (method, path, headers)
            assert "nonce" not in answer.text


def test_no_public_answer_holds_a_secret(server, page):
    del page.headers["Authorization"]
    for path in (*PUBLIC, "/api/folder", "/assets/package-sources.json"):
        text = page.get(server.origin + path).text
        for secret in (server.tokens.page, server.tokens.kernel, server.tokens.secret):
            assert secret not in text


def test_the_users_files_are_served_inert(page, folder):
    (folder / "a.svg").write_text("<svg onload='alert(1)'/>")
    headers = page.get("file", params={"path": "a.svg"}).headers
    assert headers["Content-Security-Policy"].startswith("sandbox; default-src 'none'")
    assert headers["Content-Disposition"] == "attachment"


def test_the_command_prints_the_token_once_and_logs_nothing(folder):
    (folder / "a b.ipynb").touch()
    command = [sys.executable, "-m", "tablab", folder / "a b.ipynb", "--no-browser"]
    links = []
    for _ in range(2):
        with subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            try:
                link = next(line.strip() for line in process.stdout if "#token=" in line)
                origin, token = re.fullmatch(
                    r"(.+)/\?notebook=a\+b.ipynb#token=(.+)", link
                ).groups()
                headers = {"Authorization": f"Bearer {token}"}
                for route in ("entries?path=", "file?path=../x", "nothing"):
                    httpx.get(f"{origin}/api/{route}", headers=headers, trust_env=False, timeout=60)
            finally:
                process.terminate()
            assert token not in process.stdout.read()
        links.append((origin, token))
    assert links[0][0] == links[1][0], "a folder keeps its port, and so its drafts"
    assert links[0][1] != links[1][1]


ESCAPES = [
    "../nb2/x",
    "..",
    "sub/../../nb2/x",
    "..\\nb2\\x",
    "{sibling}/x",
    "C:x",
    "C:/x",
    "x\0",
    ".env",
    "sub/.git/config",
    ".tablab/trash",
    "to-folder/x",
    "to-folder/new",
    "to-file",
    "to-nothing",
    "to-hidden",
]


def snapshot(root):
    return {path: path.is_file() and path.read_bytes() for path in root.rglob("*")}


@pytest.fixture
def sibling(folder):
    sibling = folder.with_name("nb2")
    sibling.mkdir()
    (sibling / "x").write_text("outside")
    (folder / "sub" / ".git").mkdir(parents=True)
    for name in (".env", "sub/.git/config", "plain"):
        (folder / name).write_text("inside")
    (folder / "to-folder").symlink_to(sibling)
    (folder / "to-file").symlink_to(sibling / "x")
    (folder / "to-nothing").symlink_to(sibling / "new")
    (folder / "to-hidden").symlink_to(".env")
    return sibling


def call(page, server, name, **arguments):
    """As the page relays it for a cell."""
    headers = {"Authorization": f"Bearer {server.tokens.kernel}"}
    query = {"arguments": json.dumps(arguments)}
    return page.post(f"kernel/{name}", params=query, headers=headers, content=b"written")


def test_no_route_takes_a_path_that_leaves_the_folder_or_is_hidden(page, server, folder, sibling):
    before = snapshot(folder.parent)
    notebook = {"cells": []}
    for path in (escape.format(sibling=sibling) for escape in ESCAPES):
        query = {"path": path}
        page_answers = [
            *(page.get(route, params=query) for route in ("entries", "file", "notebook")),
            page.get("notebook/version", params=query),
            page.put("file", params={**query, "overwrite": "true"}, content=b"written"),
            page.put("notebook", params={**query, "base": ""}, json=notebook),
            page.post("notebook", params={"folder": path, "name": "new.ipynb"}),
            page.post("entries", params=query),
            page.post("trash", params=query),
            page.get("history", params=query),
            page.get("history/version", params={**query, "time": 1}),
            page.post("history", params={**query, "reason": "outside", "time": 1}, json=notebook),
            page.delete("history", params=query),
            page.post("rename", params={"from": path, "to": "new"}),
            page.post("rename", params={"from": "plain", "to": path}),
        ]
        assert [answer.status_code for answer in page_answers] == [403] * len(page_answers), path
        extras = {"position": 0, "length": 9, "mode": 0o100644, "size": 0, "to": "new"}
        calls = ("stat", "list", "read", "write", "create", "change", "rename", "remove", "sync")
        kernel_answers = [
            *(call(page, server, f"files.{name}", path=path, **extras) for name in calls),
            call(page, server, "files.rename", path="plain", to=path),
        ]
        assert {answer.json()["kind"] for answer in kernel_answers} == {"EACCES"}, path
    assert snapshot(folder.parent) == before
    assert [entry["name"] for entry in page.get("entries?path=").json()] == ["sub", "plain"]


def test_a_path_is_decoded_once(page, folder, sibling):
    assert page.get("file?path=%252e%252e/nb2/x").status_code == 404
    assert page.get("file?path=%2e%2e/nb2/x").status_code == 403


def test_allowing_one_hidden_name_allows_no_other(page, server, sibling):
    def read(path):
        return call(page, server, "files.read", path=path, position=0, length=9, intent="use")

    asked = read("sub/.git/config").json()["permission"]
    assert (asked["kind"], asked["target"]) == ("hidden", "sub/.git")
    page.put("permissions", params=asked)
    assert read("sub/.git/config").content == b"inside"
    assert read(".env").json()["kind"] == "EACCES"
    page.delete("permissions", params=asked)
    assert read("sub/.git/config").json()["kind"] == "EACCES"
    server.permissions.grant(Permission("hidden", "*"))
    assert read(".env").content == b"inside"
    assert read(".tablab/trash/x").json()["kind"] == read("to-file").json()["kind"] == "EACCES"


def test_one_question_covers_the_hidden_files_of_one_tree(page, server, sibling):
    def stat(path, within):
        return call(page, server, "files.stat", path=path, intent="use", within=within)

    assert stat(".env", "sub").json()["permission"]["target"] == ".env"
    assert stat(".env", "").json()["permission"]["target"] == ".env"
    page.put("permissions", params=stat("sub/.git", "sub").json()["permission"])
    assert stat("sub/.git/config", "").status_code == 200
    assert stat(".env", "").json()["kind"] == "EACCES"


def test_batches_hold_nothing_that_a_single_read_would_refuse(page, server, sibling):
    paths = [*(escape.format(sibling=sibling) for escape in ESCAPES), "plain"]
    headers = {"Authorization": f"Bearer {server.tokens.kernel}"}
    answer = page.post("kernel/files.readMany?arguments={}", headers=headers, json=paths)
    described, contents = answer.content.split(b"\0")
    assert (json.loads(described)[:-1], contents) == ([None] * len(ESCAPES), b"inside")
    for is_nested, expected in ((False, ["plain"]), (True, [])):
        found = call(page, server, "files.small", path="", suffix="", isNested=is_nested)
        assert found.json() == expected


@pytest.mark.parametrize("slow_seconds", [0, 1])
def test_a_batch_keeps_its_order_and_its_limit(page, server, folder, monkeypatch, slow_seconds):
    monkeypatch.setattr(kernel_batches, "_SLOW_SECONDS", slow_seconds)
    monkeypatch.setattr(kernel_batches, "_MAX_BATCH_BYTES", 600)
    names = [f"{number:03}" for number in range(250)]
    for name in names:
        (folder / name).write_text(name)
    (folder / "large").write_bytes(bytes(300_000))
    headers = {"Authorization": f"Bearer {server.tokens.kernel}"}
    paths = ["large", "absent", *names]
    answer = page.post("kernel/files.readMany?arguments={}", headers=headers, json=paths)
    described, contents = answer.content.split(b"\0")
    assert [each and each["info"]["size"] for each in json.loads(described)] == [None] * 2 + [
        3
    ] * 200
    assert contents.decode() == "".join(names[:200])


def test_a_pipe_in_the_folder_blocks_nothing(page, server, folder):
    os.mkfifo(folder / "pipe.ipynb")
    for route in ("file", "notebook", "notebook/version"):
        assert "not a plain file" in page.get(route, params={"path": "pipe.ipynb"}).text
    assert call(page, server, "files.read", path="pipe.ipynb").json()["kind"] == "EINVAL"


@pytest.mark.parametrize("position", [-1, "0", 1e300, None, [], float("nan")])
def test_a_cells_malformed_argument_is_refused(page, server, folder, position):
    (folder / "x").write_text("x")
    answer = call(page, server, "files.read", path="x", position=position, length=1)
    assert answer.json()["message"] == "position must be a number from 0 to 2**53"
