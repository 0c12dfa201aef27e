import functools
import gzip
import hashlib
import http.server
import pickle
import struct
import threading

import numpy as np
import pytest
from PIL import Image

import tablab.torch as ours
import torch as real
from support.libraries import as_in_the_kernel

PIPELINES = [
    "T.ToTensor()",
    "T.Compose([T.ToTensor(), T.Normalize((0.1307,), (0.3081,))])",
    "T.Compose([T.RandomCrop(28, 4), T.RandomHorizontalFlip(), T.ToTensor(), T.Normalize(1, 2)])",
    "T.Compose([T.Resize(9), T.ToTensor(), T.RandomErasing()])",
    "v2.Compose([v2.ToImage(), v2.RandomCrop(20), v2.ToDtype(t.float32, scale=True)])",
    "v2.Compose([v2.RandomCrop((30, 25), (0, 1, 2, 3), fill=9), v2.ToImage()])",
    "v2.Compose([v2.Pad((3, 1), 0, 'reflect'), v2.PILToTensor()])",
    "T.Compose([T.PILToTensor(), T.CenterCrop((35, 9)), T.RandomVerticalFlip(), T.RandomCrop(9)])",
    "T.Compose([T.RandomCrop(37, 1, True, 0, 'reflect'), T.Pad((-1, 2), 7.0), T.ToTensor()])",
    "v2.Compose([v2.ToImage(), v2.RandomCrop((37, 9), 1, True, None, 'reflect')])",
    "v2.Compose([v2.ToImage(), v2.ToDtype({V.tv_tensors.Image: t.float32}, scale=True)])",
]


def idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.tobytes()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Small datasets in the real file formats."""
    root = tmp_path_factory.mktemp("datasets")
    draw = functools.partial(np.random.default_rng(0).integers, dtype=np.uint8)
    (raw := root / "MNIST/raw").mkdir(parents=True)
    for split in ("train", "t10k"):
        (raw / f"{split}-images-idx3-ubyte").write_bytes(idx(draw(0, 256, (11, 28, 28))))
        (raw / f"{split}-labels-idx1-ubyte").write_bytes(idx(draw(0, 10, 11)))
    (batches := root / "cifar-10-batches-py").mkdir()
    for name in [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"]:
        part = {"data": draw(0, 256, (2, 3072)), "labels": draw(0, 10, 2).tolist()}
        (batches / name).write_bytes(pickle.dumps(part, 2))
    (batches / "batches.meta").write_bytes(pickle.dumps({"label_names": list("abcdefghij")}, 2))
    for name in ("dog/b.png", "dog/more/a.PNG", "cat/z.bmp", "cat/y.png"):
        (path := root / "photos" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(draw(0, 256, (30, 30, 3))).save(path)
    (root / "photos/cat/notes.txt").write_text("not an image")
    return root


@pytest.mark.parametrize("pipeline", PIPELINES)
@pytest.mark.parametrize("name", ["MNIST", "CIFAR10", "ImageFolder"])
def test_batches_are_torchvisions(assert_same_vision, monkeypatch, root, name, pipeline):
    # torchvision accepts only the real CIFAR files, by their checksums.
    monkeypatch.setattr("torchvision.datasets.cifar.check_integrity", lambda *file: True)

    def program(torch, vision):
        names = {"t": torch, "V": vision, "T": vision.transforms, "v2": vision.transforms.v2}
        transform = eval(pipeline, names)
        folder = root / "photos" if name == "ImageFolder" else root
        dataset = getattr(vision.datasets, name)(folder, transform=transform)
        batches = list(torch.utils.data.DataLoader(dataset, 4, shuffle=True))
        dataset.target_transform = lambda label: torch.rand(1) + label
        part = torch.utils.data.Subset(dataset, [3, 0, 1])
        return batches, list(torch.utils.data.DataLoader(part, 2)), dataset[2], dataset.class_to_idx

    assert_same_vision(program)


def test_without_a_transform_samples_are_pil_images(real_vision, root):
    with as_in_the_kernel():
        import torchvision

        image, label = torchvision.datasets.MNIST(root, train=False)[3]
    assert (image, label) == real_vision.datasets.MNIST(root, train=False)[3]


def test_the_usual_pipeline_runs_in_the_browser_as_in_torchvision(real_vision, root, kernel):
    code = f"""
import torch, torchvision
from torchvision import transforms as T
torch.manual_seed(0)
digits = torchvision.datasets.MNIST(folder, transform={PIPELINES[2]})
images, labels = next(iter(torch.utils.data.DataLoader(digits, 3, shuffle=True, num_workers=2)))
result = images.tolist(), labels.tolist(), str(labels.dtype)
"""
    (raw := kernel.server.folder / "digits/MNIST/raw").mkdir(parents=True)
    for path in (root / "MNIST/raw").iterdir():
        (raw / f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
    expected = {"folder": root}
    exec(code, expected)
    assert kernel.value(f"folder = 'digits'\n{code}\nresult") == expected["result"]


@pytest.fixture
def served(tmp_path):
    """A folder, and the address at which a local server offers it."""
    (folder := tmp_path / "served").mkdir()
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_downloads_are_checked_and_kept(our_vision, served, root, tmp_path):
    folder, address = served

    class Local(our_vision.datasets.MNIST):
        mirrors = (address,)
        resources = []  # noqa: RUF012

    for path in (root / "MNIST/raw").iterdir():
        packed = gzip.compress(path.read_bytes())
        Local.resources.append((f"{path.name}.gz", hashlib.md5(packed).hexdigest()))
        (folder / f"{path.name}.gz").write_bytes(packed)
    with pytest.raises(RuntimeError, match="download=True"):
        Local(tmp_path)
    assert len(Local(tmp_path, download=True)) == 11
    for path in folder.iterdir():
        path.write_bytes(b"<html>")
    assert len(Local(tmp_path, download=True)) == 11
    with pytest.raises(RuntimeError, match="checksum"):
        Local(tmp_path / "second", download=True)
    assert not list((tmp_path / "second/Local/raw").iterdir())
    labels = tmp_path / "Local/raw/train-labels-idx1-ubyte.gz"
    labels.with_suffix("").unlink()
    labels.write_bytes(labels.read_bytes()[:-9])
    with pytest.raises(RuntimeError, match=r"train-labels.*damaged"):
        Local(tmp_path)


def test_hub_checks_the_hash_in_a_files_name(served, tmp_path):
    folder, address = served
    real.save({"weight": real.ones(2)}, folder / "net-0123abcd.pth")
    content = (folder / "net-0123abcd.pth").read_bytes()
    (folder / (name := f"net-{hashlib.sha256(content).hexdigest()[:8]}.pth")).write_bytes(content)
    load = functools.partial(ours.hub.load_state_dict_from_url, model_dir=tmp_path, check_hash=True)
    with pytest.raises(RuntimeError, match="invalid hash"):
        load(address + "net-0123abcd.pth")
    assert load(address + name)["weight"].tolist() == [1, 1]
