"""The real huggingface_hub in a real kernel, against a hub on loopback."""

import pytest

from support.kernel import text_of, traceback_of
from support.mirror import hub_wheels, mirrored_kernel
from support.web import Site
from tablab._server.permissions import Permission

pytestmark = pytest.mark.browser

FILES = {"config.json": b'{"a": 1}', "extra/notes.txt": b"notes", "model.safetensors": b"w" * 9999}
FORGET_THE_LIBRARY = """
    import os, sys
    for name in [name for name in sys.modules if name.startswith("huggingface_hub")]:
        del sys.modules[name]
"""


@pytest.fixture(scope="module")
def storage():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def hub():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, hub, storage):
    with mirrored_kernel(
        tmp_path_factory.mktemp("hub"),
        hub_wheels(),
        environment={"HF_ENDPOINT": hub.url},
        permissions=[Permission("private-host", site.address) for site in (hub, storage)],
    ) as started:
        started.run("%pip install -q huggingface_hub\nimport huggingface_hub as hf")
        yield started


@pytest.fixture
def model(request, hub, storage):
    name = f"owner/{request.node.name[-40:].strip('_')}"
    hub.publish_model(name, FILES, storage)
    hub.requests.clear()
    storage.requests.clear()
    return name


def on_disk(kernel, path):
    return kernel.server.folder / path.removeprefix("/content/")


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def test_a_file_is_downloaded_once_into_the_opened_folder(kernel, model, storage):
    code = f"hf.hf_hub_download({model!r}, 'model.safetensors', token='secret')"
    shown = kernel.printed(code)
    assert "100%" in shown and "Warning" not in shown
    path = kernel.value(code)
    assert path.startswith("/content/huggingface_cache/")
    assert on_disk(kernel, path).read_bytes() == FILES["model.safetensors"]
    assert [request.headers["Authorization"] for request in storage.requests] == [None]
    assert kernel.value("hf.constants.HF_TOKEN_PATH").startswith("/home/")


def test_a_changed_file_is_downloaded_again(kernel, model, hub):
    code = f"open(hf.hf_hub_download({model!r}, 'config.json')).read()"
    assert kernel.value(code) == '{"a": 1}'
    hub.publish_model(model, {"config.json": b'{"a": 2}'})
    assert kernel.value(code) == '{"a": 2}'


def test_snapshots_need_no_hidden_folder(kernel, model):
    cached = kernel.value(f"hf.snapshot_download({model!r})")
    assert files_in(on_disk(kernel, cached)) == FILES
    kernel.run(f"hf.snapshot_download({model!r}, local_dir='copy')")
    assert files_in(kernel.server.folder / "copy").items() >= FILES.items()
    assert kernel.value("hf.scan_cache_dir().warnings") == []
    assert list(kernel.server.folder.rglob(".*")) == []


def test_a_repositorys_hidden_files_get_visible_names(kernel, model, hub):
    hub.publish_model(model, {".gitattributes": b"lfs", "a/.b/c.txt": b"c"})
    expected = {"_gitattributes": b"lfs", "a/_b/c.txt": b"c"}
    for place in ("cache_dir='elsewhere'", "local_dir='beside'"):
        for options in (place, f"{place}, local_files_only=True"):
            found = kernel.value(f"hf.snapshot_download({model!r}, {options})")
            assert files_in(on_disk(kernel, found)).items() >= expected.items()
    assert list(kernel.server.folder.rglob(".*")) == []
    in_memory = f"hf.hf_hub_download({model!r}, '.gitattributes', local_dir='/tmp/own')"
    assert kernel.value(in_memory) == "/tmp/own/.gitattributes"


def test_a_hidden_folder_that_a_cell_names_still_needs_permission(kernel, model):
    reply, _ = kernel.outputs(f"hf.hf_hub_download({model!r}, 'config.json', cache_dir='.mine')")
    assert reply["ename"] == "PermissionError"


def test_nothing_is_sent_but_what_was_asked_for(kernel, model, hub):
    assert kernel.value(f"""
        hf.utils.send_telemetry("topic")
        [each.rfilename for each in hf.model_info({model!r}).siblings]
    """) == list(FILES)
    (request,) = hub.requests
    assert request.path == f"/api/models/{model}" and "torch" not in request.headers["User-Agent"]


def test_the_cache_serves_when_the_hub_is_out_of_reach(kernel, model, hub):
    code = f"hf.hf_hub_download({model!r}, 'config.json'), hf.snapshot_download({model!r})"
    paths = kernel.value(code)
    reply, _ = kernel.outputs(f"hf.hf_hub_download({model!r}, 'absent.json')")
    assert reply["ename"] == "RemoteEntryNotFoundError"
    permission = Permission("private-host", hub.address)
    kernel.server.permissions.revoke(permission)
    try:
        assert kernel.value(code) == paths
        _, messages = kernel.outputs(f"hf.hf_hub_download({model!r}, 'other.json')")
        assert "--allow-private-host" in traceback_of(messages)
        assert "Retrying" not in text_of(messages)
    finally:
        kernel.server.permissions.grant(permission)
    known = f"hf.try_to_load_from_cache({model!r}, 'absent.json') is hf._CACHED_NO_EXIST"
    assert kernel.value(known) is True


def test_a_large_file_is_never_whole_in_memory(kernel, hub):
    content = bytes(range(256)) * (500 << 10)
    hub.publish_model("owner/large", {"large.bin": content})
    path, peak = kernel.value("""
        import tracemalloc
        tracemalloc.start()
        found = hf.hf_hub_download("owner/large", "large.bin"), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        found
    """)
    assert on_disk(kernel, path).read_bytes() == content
    assert peak < len(content) / 2


def test_a_cell_can_move_the_cache(kernel, model):
    kernel.run(FORGET_THE_LIBRARY)
    kernel.run("os.environ['HF_HOME'] = '/content/mine'\nimport huggingface_hub as hf")
    path = kernel.value(f"hf.hf_hub_download({model!r}, 'config.json')")
    assert path.startswith("/content/mine/hub/")
    assert on_disk(kernel, path).read_bytes() == FILES["config.json"]
