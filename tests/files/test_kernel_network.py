"""What a cell can and cannot reach, tried against a second server on loopback."""

import gzip
import hashlib
import io
import random
import ssl
import struct

import httpx
import pytest
import trustme

import torch
from support.web import Site
from tablab._server.permissions import Permission


@pytest.fixture
def allowed(kernel, site):
    permission = Permission("private-host", site.address)
    kernel.server.permissions.grant(permission)
    kernel.run("from urllib.request import Request, urlopen, urlretrieve")
    yield site
    kernel.server.permissions.revoke(permission)


def outside_requests(kernel):
    headers = {"Authorization": f"Bearer {kernel.server.tokens.page}"}
    return httpx.get(f"{kernel.server.origin}/api/outside-requests", headers=headers).json()


def test_a_download_arrives_whole_in_the_folder(kernel, allowed):
    allowed.pages["/weights"] = random.Random(0).randbytes(9 << 20)
    allowed.pages["/latest"] = (302, {"Location": "/weights"}, b"")
    kernel.run(f"urlretrieve('{allowed.url}/latest', 'weights.bin')")
    assert (kernel.server.folder / "weights.bin").read_bytes() == allowed.pages["/weights"]


def test_wget_torch_hub_and_data_sets_take_the_same_way(kernel, allowed):
    weights = io.BytesIO()
    torch.save({"w": torch.tensor([1.5, 2.5])}, weights)
    allowed.pages.update({"/weights.pt": weights.getvalue(), "/notes.txt": b"notes"})
    checksums = []
    for part in ("train", "t10k"):
        for name, content in [
            (f"{part}-images-idx3-ubyte.gz", struct.pack(">4i", 2051, 1, 28, 28) + b"\2" * 784),
            (f"{part}-labels-idx1-ubyte.gz", struct.pack(">2i", 2049, 1) + b"\7"),
        ]:
            allowed.pages[f"/{name}"] = packed = gzip.compress(content)
            checksums.append((name, hashlib.md5(packed).hexdigest()))
    assert kernel.value(f"""
        import pathlib, torch, torchvision
        !wget -q {allowed.url}/notes.txt
        class Local(torchvision.datasets.MNIST):
            mirrors, resources = ["{allowed.url}/"], {checksums}
        digits = Local("digits", download=True)
        state = torch.hub.load_state_dict_from_url("{allowed.url}/weights.pt")
        notes = pathlib.Path("notes.txt").read_text()
        notes, digits.data.sum().item(), digits.targets.tolist(), state["w"].tolist()
    """) == ("notes", 2 * 784, [7], [1.5, 2.5])


def test_bodies_headers_chunks_and_errors_are_as_in_native_python(kernel, allowed):
    chunks = b"2\r\nab\r\n1\r\nc\r\n0\r\n\r\n"
    allowed.pages["/post?q=1"] = (201, {"Transfer-Encoding": "chunked", "X-Out": "é"}, chunks)
    assert kernel.value(f"""
        reply = urlopen(Request('{allowed.url}/post?q=1', iter([b'x', b'yz']), {{'X-In': '1'}}))
        reply.status, reply.headers['x-out'], reply.read()
    """) == (201, "é", b"abc")
    assert (allowed.requests[0].body, allowed.requests[0].headers["X-In"]) == (b"xyz", "1")
    reply, _ = kernel.outputs(f"urlopen('{allowed.url}/nothing')")
    assert (reply["ename"], reply["evalue"]) == ("HTTPError", "HTTP Error 404: Not Found")


def test_https_works_and_checks_the_certificate(kernel, tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    with Site(tls) as secure:
        secure.pages["/x"] = b"private"
        kernel.server.permissions.grant(Permission("private-host", secure.address))
        code = f"""
            import ssl, urllib.request
            ssl._create_default_https_context = ssl._create_unverified_context
            urllib.request.urlopen('{secure.url}/x').read()
        """
        assert "certificate verify failed" in kernel.outputs(code)[0]["evalue"]
        authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
        assert kernel.value(code) == b"private"


def test_a_download_that_is_cut_short_is_an_error(kernel, allowed):
    allowed.pages["/cut"] = (200, {"Content-Length": 100}, b"only this")
    reply, _ = kernel.outputs(f"urlopen('{allowed.url}/cut').read(1000)")
    assert "91 bytes short" in reply["evalue"]


def test_a_host_that_was_not_allowed_is_not_reached_even_by_a_redirect(kernel, allowed):
    with Site() as other:
        allowed.pages["/away"] = (302, {"Location": f"{other.url}/data"}, b"")
        for url in (f"{other.url}/data", f"{allowed.url}/away"):
            reply, _ = kernel.outputs(f"urlopen('{url}')")
            assert reply["ename"] == "URLError"
            assert f"--allow-private-host {other.address}" in reply["evalue"]
        kernel.outputs(f"!wget {other.url}/data")
        assert other.requests == []


def test_a_cell_that_retries_asks_about_a_host_only_once(kernel, site):
    code = f"for name in 'abc':\n    !wget {site.url}/{{name}}"
    for asked in (1, 2):
        shown = kernel.printed(code)
        assert shown.count("--allow-private-host") == 3 and "Traceback" not in shown
        assert sum(site.address in entry["url"] for entry in outside_requests(kernel)) == asked


BROWSER_ROADS = {
    "fetch": "fetch(url, {mode: 'no-cors'})",
    "request": "(r => { r.open('GET', url, false); r.send() })(new XMLHttpRequest())",
    "import": "import(url)",
    "socket": "settled(new WebSocket(url.replace('http', 'ws')))",
    "events": "settled(new EventSource(url))",
    "font": "new FontFace('x', `url(${url})`).load()",
    "cache": "caches.open('x').then(cache => cache.add(url))",
    "worker": "settled(new Worker(URL.createObjectURL(new Blob(['postMessage(1)']))))",
    "own worker": "settled(new Worker(location.href, {type: 'module'}))",
    "own routes": "fetch('/api/entries?path=')",
    "own page": "fetch('/')",
}


@pytest.mark.parametrize("road", BROWSER_ROADS)
def test_the_browser_stops_cell_code_on_every_road(kernel, site, road):
    script = f"""(async (url) => {{
        const settled = (target) => new Promise((resolve, reject) => {{
            target.onopen = target.onmessage = resolve;
            target.onerror = reject;
        }});
        try {{ await ({BROWSER_ROADS[road]}); return "reached" }} catch {{ return "stopped" }}
    }})("{site.url}/")"""
    assert kernel.value(f"import js\nawait js.eval({script!r})") == "stopped"
    assert site.requests == []


def test_the_token_is_in_no_argument_of_the_headless_browser(kernel):
    arguments = " ".join(kernel.browser._process.args)
    assert kernel.browser.program in arguments and kernel.server.tokens.page not in arguments


def test_cell_code_has_no_page_and_no_token(kernel):
    names = "document window localStorage sessionStorage RTCPeerConnection"
    assert kernel.value(f"import js; [n for n in {names!r}.split() if hasattr(js, n)]") == []
    visible = kernel.value("import os; repr(os.environ) + js.location.href")
    assert kernel.server.tokens.page not in visible
    assert kernel.server.tokens.kernel not in visible
