"""The real page in Firefox, which has no driver here: a script rides along and reports."""

import os
import queue
import shutil

import nbformat
import pytest
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from support.page import saved_output
from tablab._cli.browser import HeadlessBrowser
from tablab._server import Server
from tablab._server.assets import ASSETS

RIDER = """
const until = async (find) => {
    while (!find()) await new Promise((resolve) => setTimeout(resolve, 50));
    return find();
};
const notes = () => [...document.querySelectorAll(".output-note")];
const note = await until(() => notes().find((each) => each.textContent.includes("script")));
const before = { note: note.textContent, frames: document.querySelectorAll("iframe").length };
const ran = new Promise((resolve) => {
    addEventListener("message", ({ data }) => data.ran && resolve(data.ran));
});
note.querySelector("button").click();
fetch("/assets/report", { method: "POST", body: JSON.stringify({ ...before, ran: await ran }) });
"""


def test_a_script_waits_for_a_click_that_names_webrtc(tmp_path, monkeypatch):
    firefox = shutil.which("firefox-esr") or shutil.which("firefox")
    if not firefox and not os.environ.get("CI"):
        pytest.skip("Firefox is not installed")
    monkeypatch.setenv("TABLAB_BROWSER", firefox or "firefox")
    script = "<script>parent.postMessage({ran: typeof RTCPeerConnection}, '*')</script>"
    notebook = nbformat.v4.new_notebook(cells=[saved_output({"text/html": script})])
    nbformat.write(notebook, tmp_path / "a.ipynb")
    page = (ASSETS / "web" / "index.html").read_text()
    page += '<script type="module" src="/assets/rider.js"></script>'
    reports = queue.Queue()

    async def report(request):
        reports.put(await request.json())
        return Response()

    routes = [
        Route("/", lambda _: HTMLResponse(page)),
        Route("/assets/rider.js", lambda _: Response(RIDER, media_type="text/javascript")),
        Route("/assets/report", report, methods=["POST"]),
    ]
    with Server(tmp_path, extra_routes=routes) as server:
        browser = HeadlessBrowser(server.url("?notebook=a.ipynb"))
        try:
            found = reports.get(timeout=120)
        finally:
            browser.close()
    assert "WebRTC" in found["note"] and "Run it anyway" in found["note"]
    assert (found["frames"], found["ran"]) == (0, "function")
