"""The package cache and `tablab fetch`, with every source on loopback."""

import hashlib
import json

import pytest

from support.web import Site, make_wheel, write_mirror
from tablab._cli import main
from tablab._notebooks import needs
from tablab._server.network import Network
from tablab._server.packages import Packages, wheels
from tablab._server.permissions import Permission, PermissionNeeded, Permissions
from tablab._server.replies import Refusal


@pytest.fixture(autouse=True)
def sources(site, tmp_path, monkeypatch):
    monkeypatch.setenv("TABLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("TABLAB_PYODIDE_PACKAGES", f"{site.url}/pyodide")
    monkeypatch.setenv("PIP_INDEX_URL", f"{site.url}/simple")
    monkeypatch.delenv("TABLAB_PACKAGE_MIRROR", raising=False)


@pytest.fixture
def distribution(site, monkeypatch):
    """Stands in for Pyodide's: `import short` needs long-name, numpy and a shared library."""
    files = {"long-name": make_wheel("long-name", "1.0"), "libx": ("libx-1.zip", b"library")}
    entries = {
        name: {
            "version": "1.0",
            "file_name": filename,
            "sha256": hashlib.sha256(content).hexdigest(),
            "imports": [] if name == "libx" else ["short"],
            "depends": [] if name == "libx" else ["numpy", "libx"],
            "install_dir": "dynlib" if name == "libx" else "site",
        }
        for name, (filename, content) in files.items()
    }
    monkeypatch.setitem(wheels.pyodide_lock(), "packages", entries)
    site.pages.update({f"/pyodide/{filename}": content for filename, content in files.values()})
    return files


def new_packages(*permissions):
    return Packages(Network(Permissions(permissions)))


def test_after_fetch_nothing_needs_the_network(site, distribution, capsys):
    site.publish("top", "1.0")
    url = site.publish("top", "2.0", requires=["long-name", "torch", "more; extra == 'all'"])
    site.publish("top", "3.0rc1")
    assert main(["fetch", "top", "short", "torch"]) == 0
    assert capsys.readouterr().out.splitlines()[:4] == [
        "top-2.0-py3-none-any.whl",
        "long_name-1.0-py3-none-any.whl",
        "libx-1.zip",
        "torch is built into tablab",
    ]
    site.requests.clear()
    packages = new_packages()
    assert packages.get("libx")[1] == b"library"
    assert url in [listing["url"] for listing in packages.index("Top")]
    assert packages.download(url) == site.pages[url.removeprefix(site.url)]
    assert site.requests == []


def test_fetch_adjusts_dependencies_as_the_kernel_does(site, distribution, capsys):
    site.publish("transformers", "5.0", requires=["kernels>=0.19", "huggingface_hub"])
    others = ["huggingface-hub", "httpcore2", "jinja2", "pillow"]
    for name in others:
        site.publish(name, "1.0")
    assert main(["fetch", "transformers"]) == 0
    fetched = [line.split("-")[0] for line in capsys.readouterr().out.splitlines()[:-1]]
    assert fetched == ["transformers", "huggingface_hub", "jinja2", "pillow", "httpcore2"]


def test_an_old_index_page_serves_when_the_index_is_down(site, monkeypatch):
    site.publish("top", "1.0")
    listed = new_packages().index("top")
    monkeypatch.setattr("tablab._server.packages.index._FRESH_SECONDS", -1)
    site.pages["/simple/top/"] = (503, {}, b"")
    assert new_packages().index("top") == listed
    assert len(site.requests) == 2


def test_a_damaged_cache_entry_is_fetched_again(site, distribution, tmp_path):
    new_packages().get("libx")
    next((tmp_path / "cache").glob("*/files/*")).write_bytes(b"damaged")
    assert new_packages().get("libx")[1] == b"library"


def test_a_file_with_the_wrong_hash_is_refused_and_not_kept(site, distribution, tmp_path, capsys):
    site.pages["/pyodide/libx-1.zip"] = b"other"
    site.pages[site.publish("top", "1.0").removeprefix(site.url)] = b"other"
    for name in ("libx", "top"):
        assert main(["fetch", name]) == 2
        assert "was expected" in capsys.readouterr().err
    assert list((tmp_path / "cache").glob("*/files/*")) == []


def test_a_pinned_release_must_be_the_pinned_file(site, distribution, capsys):
    site.publish("pymoca", "0.12.0")
    assert main(["fetch", "pymoca==0.12.0"]) == 2
    assert "with the SHA-256 91f5e397" in capsys.readouterr().err
    pins = {tuple(pin.split("==")) for pins in needs.PINNED.values() for pin in pins}
    assert pins == needs.PINNED_WHEELS.keys()


def test_a_json_index_is_filtered_for_the_kernels_python(site):
    names = {
        "a-1-py3-none-any.whl": ">=3.12",
        "a-2-py3-none-any.whl": "<3.13",
        "a-3-cp314-cp314-pyemscripten_2026_0_wasm32.whl": None,
        "a-4-cp314-cp314-manylinux_2_28_x86_64.whl": None,
        "a-5.tar.gz": None,
    }
    files = [
        {"filename": n, "url": n, "hashes": {}, "requires-python": p} for n, p in names.items()
    ]
    kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
    site.pages["/simple/a/"] = (200, kind, json.dumps({"files": files}).encode())
    assert [listing["filename"][:3] for listing in new_packages().index("a")] == ["a-1", "a-3"]


@pytest.mark.parametrize("is_url", [False, True])
def test_the_mirror_comes_before_the_distribution(
    site, distribution, tmp_path, monkeypatch, is_url
):
    wheel = make_wheel("long-name", "9.0", requires=["other"])
    mirror = write_mirror(tmp_path / "mirror", [wheel])
    site.pages.update({f"/mirror/{path.name}": path.read_bytes() for path in mirror.iterdir()})
    monkeypatch.setenv("TABLAB_PACKAGE_MIRROR", f"{site.url}/mirror/" if is_url else str(mirror))
    about, content = new_packages().get("long-name")
    assert (about["depends"], content) == (["other"], wheel[1])
    assert all(path.startswith("/mirror/") for path in site.paths)


def test_a_mirror_without_a_manifest_is_named(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("TABLAB_PACKAGE_MIRROR", str(tmp_path))
    assert main(["fetch", "six"]) == 2
    assert "TABLAB_PACKAGE_MIRROR cannot be used" in capsys.readouterr().err


def test_a_url_that_the_index_did_not_list_needs_permission_at_every_hop(site):
    with Site() as other:
        site.pages["/a.whl"] = (302, {"Location": other.publish("a", "1.0")}, b"")
        with pytest.raises(PermissionNeeded, match=site.address):
            new_packages().download(f"{site.url}/a.whl")
        with pytest.raises(PermissionNeeded, match=other.address):
            new_packages(Permission("private-host", site.address)).download(f"{site.url}/a.whl")
        assert other.requests == []


def test_the_indexs_login_is_sent_to_it_and_is_not_logged(site, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", f"http://me:hunter2@{site.address}/simple")
    site.publish("top", "1.0")
    network = Network(Permissions())
    listed = Packages(network).index("top")
    assert site.requests[0].headers["Authorization"] == "Basic bWU6aHVudGVyMg=="
    assert "hunter2" not in json.dumps([network.log(), listed])


@pytest.mark.parametrize("name", ["../x", "a?b", "a/b", "", "a" * 200])
def test_only_a_package_name_goes_to_the_index(site, name):
    with pytest.raises(Refusal, match="is not a package name"):
        new_packages().index(name)
    assert site.requests == []


def test_a_private_index_in_pips_settings_comes_first(site, tmp_path, monkeypatch, capsys):
    site.publish("ours", "9.0")
    site.publish("public", "1.0")
    with Site() as private:
        private.publish("ours", "1.0", requires=["public"])
        (tmp_path / "pip.conf").write_text(f"[global]\nextra-index-url =\n  {private.url}/simple")
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
        assert main(["fetch", "ours"]) == 0
    assert capsys.readouterr().out.startswith("ours-1.0-py3-none-any.whl\npublic-1.0")


def test_fetch_knows_colabs_names_and_meets_all_requirements_at_once(site, capsys):
    site.publish("imbalanced-learn", "1.0", requires=["under", "picky"])
    site.publish("picky", "1.0", requires=["under<2"])
    for version in ("1.0", "2.0"):
        site.publish("under", version)
    assert main(["fetch", "imblearn"]) == 0
    assert [line for line in capsys.readouterr().out.split() if "under-" in line] == [
        "under-1.0-py3-none-any.whl"
    ]
