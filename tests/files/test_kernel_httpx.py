"""httpx and httpx2 in a real kernel, against a second server on loopback."""

import gzip
import hashlib
import random
import time

import pytest

from support.mirror import hub_wheels, mirrored_kernel
from support.web import Site, make_wheel, repack
from tablab._server.permissions import Permission

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    # httpx declares these for its own transport, which the kernel must not need.
    unused = [make_wheel(name, "1.0") for name in ("anyio", "certifi", "httpcore")]
    wheels = [*hub_wheels(), repack("httpx"), *unused]
    with mirrored_kernel(tmp_path_factory.mktemp("httpx"), wheels) as started:
        yield started


@pytest.fixture(params=["httpx", "httpx2"])
def allowed(request, kernel, site):
    permission = Permission("private-host", site.address)
    kernel.server.permissions.grant(permission)
    kernel.run(f"import {request.param} as httpx; url = {site.url!r}")
    yield site
    kernel.server.permissions.revoke(permission)


def test_bodies_cookies_redirects_and_compression(kernel, allowed):
    cookies = {"Set-Cookie": "a=1", "set-cookie": "b=2"}
    allowed.pages["/login?q=%C3%A9"] = (302, {"Location": "data", **cookies}, b"")
    allowed.pages["/data"] = (200, {"Content-Encoding": "gzip"}, gzip.compress(b'{"a": 1}'))
    assert kernel.value("""
        with httpx.Client(base_url=url, follow_redirects=True) as client:
            reply = client.post("/login", params={"q": "é"}, content=iter([b"x", b"yz"]))
        head = httpx.head(url + "/login?q=é")
        reply.json(), len(reply.history), head.reason_phrase, head.headers["location"]
    """) == ({"a": 1}, 1, "Found", "data")
    posted, followed, head = allowed.requests
    assert (posted.body, followed.headers["Cookie"], head.command) == (b"xyz", "a=1; b=2", "HEAD")


def test_both_clients_stream(kernel, allowed):
    allowed.pages["/large"] = content = random.Random(0).randbytes(5 << 20)
    assert kernel.value("""
        import asyncio, hashlib
        async def parts_of(client):
            async def body():
                yield b"sent"
            async with client.stream("POST", url + "/large", content=body()) as reply:
                return [part async for part in reply.aiter_bytes()]
        async with httpx.AsyncClient(transport=httpx.AsyncHTTPTransport(retries=1)) as client:
            downloads = await asyncio.gather(parts_of(client), parts_of(client))
        with httpx.stream("GET", url + "/large") as reply:
            downloads.append(list(reply.iter_bytes()))
        [(len(parts) > 1, hashlib.md5(b"".join(parts)).hexdigest()) for parts in downloads]
    """) == 3 * [(True, hashlib.md5(content).hexdigest())]
    assert [request.body for request in allowed.requests] == [b"sent", b"sent", b""]


@pytest.mark.parametrize(
    ("code", "name", "words"),
    [
        ("httpx.get(url + '/nothing').raise_for_status()", "HTTPStatusError", "404 Not Found"),
        ("httpx.get(url + '/cut')", "ReadError", "91 bytes short"),
        ("await httpx.AsyncClient().get(url + '/cut')", "ReadError", "91 bytes short"),
        ("httpx.get(url + '/slow', timeout=0.05)", "ReadTimeout", "timed out"),
        ("httpx.get('/relative')", "UnsupportedProtocol", "http://"),
        ("httpx.get(url, headers={'a': 'b\\nc: d'})", "LocalProtocolError", "header"),
        ("httpx.get(url, proxy=url)", "ValueError", "proxy is not supported"),
    ],
)
def test_failures_have_the_librarys_own_types(kernel, allowed, code, name, words):
    allowed.pages["/cut"] = (200, {"Content-Length": 100}, b"only this")
    allowed.pages["/slow"] = lambda request: time.sleep(0.5) or b""
    reply, _ = kernel.outputs(code)
    assert reply["ename"] == name and words in reply["evalue"]


def test_a_host_that_was_not_allowed_is_not_reached_even_by_a_redirect(kernel, allowed):
    with Site() as other:
        allowed.pages["/away"] = (302, {"Location": other.url}, b"")
        for call in ("httpx.get", "await httpx.AsyncClient().get"):
            for url in (other.url, f"{allowed.url}/away"):
                reply, _ = kernel.outputs(f"{call}({url!r}, follow_redirects=True)")
                assert reply["ename"] == "ConnectError"
                assert f"--allow-private-host {other.address}" in reply["evalue"]
        assert other.requests == []
