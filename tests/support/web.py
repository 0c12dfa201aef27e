"""A second web server on loopback, standing in for the outside world, and wheels to serve."""

import hashlib
import http.server
import importlib.metadata
import io
import json
import threading
import zipfile


class Site:
    """`pages` maps a path to bytes, to a status, headers and bytes, or to a function of the request
    that gives either. `requests` is what came.
    """

    def __init__(self, tls=None):
        self.pages = {}
        self._missing = {"": (404, {}, b"no such page")}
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

    def publish_model(self, name, files, storage=None):
        """Answer as the Hugging Face hub does. Weights are redirected to the site `storage`."""
        storage = storage or self
        commit = hashlib.sha1(
            repr([(path, hash(files[path])) for path in files]).encode()
        ).hexdigest()
        tree = []
        for path, content in files.items():
            etag = hashlib.sha256(content).hexdigest()
            tree.append({"type": "file", "path": path, "size": len(content), "oid": etag})
            about = {"X-Repo-Commit": commit, "ETag": f'"{etag}"'}
            if path.endswith((".safetensors", ".bin")):
                storage.pages[f"/blobs/{etag}"] = content
                linked = {"X-Linked-ETag": f'"{etag}"', "X-Linked-Size": len(content)}
                page = (302, {**about, **linked, "Location": f"{storage.url}/blobs/{etag}"}, b"")
            else:
                self.pages[f"/blobs/{etag}"] = (200, about, content)
                page = (307, {**about, "Location": f"/blobs/{etag}"}, b"")
            self.pages.update({f"/{name}/resolve/{at}/{path}": page for at in ("main", commit)})
        siblings = [{"rfilename": path} for path in files]
        info = json.dumps({"id": name, "sha": commit, "siblings": siblings}).encode()
        self.pages[f"/api/models/{name}"] = info
        for at in ("main", commit):
            self.pages[f"/api/models/{name}/revision/{at}"] = info
            listing = f"/api/models/{name}/tree/{at}?recursive=true&expand=false"
            self.pages[listing] = json.dumps(tree).encode()
        absent = (404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b"")
        self._missing.update({f"/{name}/": absent, f"/api/models/{name}/": absent})

    def _page(self, path):
        nearest = max(filter(path.startswith, self._missing), key=len)
        return self.pages.get(path, self._missing[nearest])

    def _handler(self):
        site = self

        class Handler(http.server.BaseHTTPRequestHandler):
            def answer(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                site.requests.append(self)
                page = site._page(self.path)
                page = page(self) if callable(page) else page
                status, headers, body = (200, {}, page) if isinstance(page, bytes) else page
                self.send_response(status)
                if "Transfer-Encoding" not in headers:
                    headers = {"Content-Length": len(body), **headers}
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

            do_GET = do_HEAD = do_POST = do_OPTIONS = answer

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


def repack(name):
    """A wheel of a package that is installed here, and works as pure Python."""
    installed = importlib.metadata.distribution(name)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as wheel:
        for path in installed.files:
            if ".." not in path.parts and path.suffix not in (".pyc", ".so"):
                wheel.writestr(str(path), path.read_binary())
    return f"{name}-{installed.version}-py3-none-any.whl", content.getvalue()


def write_mirror(folder, wheels):
    """Fill `folder` with (filename, content) pairs and their manifest."""
    folder.mkdir(exist_ok=True)
    lines = []
    for filename, content in wheels:
        (folder / filename).write_bytes(content)
        lines.append(f"{hashlib.sha256(content).hexdigest()}  {filename}\n")
    (folder / "SHA256SUMS").write_text("".join(lines))
    return folder
