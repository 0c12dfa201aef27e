"""What tablab changes in torchvision's data sets: speed, and care with their files."""

from __future__ import annotations

import functools
import gzip
import io
import math
import os
import struct
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np

import tablab.torch as torch
from tablab._standins._torchvision.batching import Pixels, batch_pipeline
from tablab.torch._serialization.unpickling import load_plain_data
from tablab.torch._tensor import Tensor
from tablab.torch.hub import download_url_to_file
from tablab.torch.utils.data import default_collate

if TYPE_CHECKING:
    from PIL.Image import Image

_UNSIGNED_BYTES = b"\0\0\x08"


def _pixels(dataset: Any) -> Pixels | None:
    """Users often put other data in a data set's place."""
    data = dataset.data
    if type(data) is Tensor and data.is_cpu and data.dtype is torch.uint8:
        data = data.numpy()
    return data if isinstance(data, np.ndarray) and data.dtype == np.uint8 else None


def _add_fast_path(kind: Any, classes_at: Callable[[Any, Sequence[int]], list[object]]) -> None:
    """For images of one size in `data`, as (N, H, W[, C]), with a class each in `targets`."""
    one_by_one = kind.__getitem__

    def label(self: Any, target: object) -> object:
        return target if self.target_transform is None else self.target_transform(target)

    @functools.wraps(one_by_one)
    def sample(self: Any, index: Any) -> object:
        pipeline, pixels = batch_pipeline(self.transform), _pixels(self)
        if pipeline is None or pixels is None or not hasattr(index, "__index__"):
            return one_by_one(self, index)
        target = classes_at(self.targets, [int(index)])[0]
        return pipeline.sample(pixels[int(index)]), label(self, target)

    def collated(self: Any, indices: Sequence[int]) -> list[object] | None:
        pipeline, pixels = batch_pipeline(self.transform), _pixels(self)
        if pipeline is None or pixels is None:
            return None
        images, targets = pixels[list(indices)], classes_at(self.targets, indices)
        if pipeline.moves or self.target_transform is not None:
            pairs = zip(images, targets, strict=True)
            moved, labels = zip(
                *[(pipeline.move(x), label(self, y)) for x, y in pairs], strict=True
            )
            return [pipeline.batch(moved), default_collate(labels)]
        return [pipeline.batch(images), default_collate(targets)]

    kind.__getitem__, kind._collated = sample, collated


def _read_idx(path: Path, dimensions: int) -> Tensor:
    content = path.read_bytes()
    header = struct.Struct(f">4s{dimensions}I")
    try:
        content = gzip.decompress(content) if path.suffix == ".gz" else content
        magic, *shape = header.unpack_from(content)
    except (gzip.BadGzipFile, EOFError, zlib.error, struct.error) as error:
        raise RuntimeError(
            f"{path} is damaged ({error}). Delete it and download it again"
        ) from None
    whole = len(content) == header.size + math.prod(shape)
    if magic != _UNSIGNED_BYTES + bytes([dimensions]) or not whole:
        raise RuntimeError(
            f"{path} is cut short or not an IDX file. Delete it and download it again"
        )
    return torch.from_numpy(
        np.frombuffer(content, np.uint8, offset=header.size).reshape(shape).copy()
    )


def adapt_mnist(mnist: ModuleType) -> None:
    """A split needs only its own files, and they may still be gzipped."""

    def files(self: Any) -> list[Path]:
        split = "train" if self.train else "t10k"
        names = (f"{split}-images-idx3-ubyte", f"{split}-labels-idx1-ubyte")
        paths = [Path(self.raw_folder, name) for name in names]
        return [path if path.exists() else path.with_suffix(".gz") for path in paths]

    def load(self: Any) -> tuple[Tensor, Tensor]:
        images, labels = files(self)
        return _read_idx(images, 3), _read_idx(labels, 1).long()

    def classes_at(targets: Any, indices: Sequence[int]) -> list[object]:
        plain = targets.cpu().numpy() if isinstance(targets, Tensor) else targets
        return [int(plain[index]) for index in indices]

    mnist.MNIST._check_exists = lambda self: all(map(Path.exists, files(self)))
    mnist.MNIST._load_data = load
    _add_fast_path(mnist.MNIST, classes_at)


def adapt_cifar(cifar: ModuleType) -> None:
    """The pickles get the loader that runs no code, so they need no checksum at every start."""

    def has_files(self: Any) -> bool:
        files = self.train_list if self.train else self.test_list
        names = [self.meta["filename"], *(name for name, _ in files)]
        return all(Path(self.root, self.base_folder, name).is_file() for name in names)

    vars(cifar)["pickle"] = SimpleNamespace(load=load_plain_data)
    vars(cifar)["check_integrity"] = lambda path, md5: os.path.isfile(path)
    cifar.CIFAR10._check_integrity = has_files
    _add_fast_path(cifar.CIFAR10, lambda targets, indices: [targets[index] for index in indices])


class _Content(io.BytesIO):
    """A file in memory, where Pillow's many small reads and seeks cost less. Its errors name it."""

    def __init__(self, path: str | Path) -> None:
        with open(path, "rb", buffering=0) as file:
            super().__init__(file.read())
        self._path = path

    def __repr__(self) -> str:
        return repr(self._path)


def adapt_folder(folder: ModuleType) -> None:
    @functools.wraps(folder.pil_loader)
    def pil_loader(path: str | Path) -> Image:
        from PIL import Image

        return Image.open(_Content(path)).convert("RGB")

    vars(folder)["pil_loader"] = pil_loader


def adapt_utils(utils: ModuleType) -> None:
    """torchvision asks for each file twice, falls back to HTTP, and leaves a wrong file there."""

    @functools.wraps(utils.download_url)
    def download_url(
        url: str,
        root: str | Path,
        filename: str | Path | None = None,
        md5: str | None = None,
        max_redirect_hops: int = 3,
    ) -> None:
        path = Path(root, filename or os.path.basename(url)).expanduser()
        if utils.check_integrity(path, md5):
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        if file_id := utils._get_google_drive_file_id(url):
            utils.download_file_from_google_drive(file_id, path.parent, path.name, md5)
            return
        arrived = path.with_name(f"{path.name}.unchecked")
        try:
            download_url_to_file(url, arrived)
        except OSError as error:
            raise RuntimeError(
                f"Could not download {url} ({error}). You can put the file at {path} yourself"
            ) from error
        if not utils.check_integrity(arrived, md5):
            arrived.unlink()
            raise RuntimeError(f"The file from {url} does not have the MD5 checksum {md5}")
        arrived.replace(path)

    vars(utils)["download_url"] = download_url
