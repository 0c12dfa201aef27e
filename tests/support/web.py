"""A second web server on loopback, standing in for the outside world, and wheels to serve."""

import hashlib
import http.server
import io
import threading
import zipfile


class Site:
    """`pages` maps a path to bytes, or to a status, headers and bytes. `requests` is what came."""

    def __init__(self, tls=None):
        self.pages = {}
        self.requests = []
        self._server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.address = f"127.0.0.1:{self._server.server_port}"
        self.url = f"http{'s' if tls else ''}://{self.address}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def publish(self, name, version, files=None, requires=()):
        """Add a wheel to the package index at /simple, and give its URL."""
        filename, content = make_wheel(name, version, files, requires)
        self.pages[f"/files/{filename}"] = content
        link = f"../../files/{filename}#sha256={hashlib.sha256(content).hexdigest()}"
        page = f"/simple/{name}/"
        self.pages[page] = self.pages.get(page, b"") + f'<a href="{link}">{filename}</a>'.encode()
        return f"{self.url}/files/{filename}"

    def _handler(self):
        site = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def answer(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.requests.append(self)
                page = site.pages.get(self.path, (404, {}, b"no such page"))
                status, headers, body = (200, {}, page) if isinstance(page, bytes) else page
                self.send_response(status)
                if "Transfer-Encoding" not in headers:
                    headers = {"Content-Length": len(body), **headers}
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_OPTIONS = answer

            def log_message(self, *arguments):
                pass

        return Handler


def make_wheel(name, version, files=None, requires=()):
    module = name.replace("-", "_")
    folder = f"{module}-{version}.dist-info"
    metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"]
    entries = {
        **(files or {f"{module}.py": f"VERSION = {version!r}"}),
        f"{folder}/METADATA": "".join(metadata + [f"Requires-Dist: {r}\n" for r in requires]),
        f"{folder}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    entries[f"{folder}/RECORD"] = "".join(f"{path},,\n" for path in [*entries, f"{folder}/RECORD"])
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for path, text in entries.items():
            wheel.writestr(path, text)
    return f"{module}-{version}-py3-none-any.whl", content.getvalue()


def write_mirror(folder, wheels):
    """Fill `folder` with (filename, content) pairs and their manifest."""
    folder.mkdir(exist_ok=True)
    lines = []
    for filename, content in wheels:
        (folder / filename).write_bytes(content)
        lines.append(f"{hashlib.sha256(content).hexdigest()}  {filename}\n")
    (folder / "SHA256SUMS").write_text("".join(lines))
    return folder
