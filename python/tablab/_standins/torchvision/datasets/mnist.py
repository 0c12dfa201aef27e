"""MNIST and the datasets that share its format."""

from __future__ import annotations

import gzip
import math
import os
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

import tablab.torch as torch
from tablab._standins.torchvision.datasets.utils import download_url
from tablab._standins.torchvision.datasets.vision import _InMemory
from tablab.torch._tensor import Tensor

_FILES = (
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
)
_UNSIGNED_BYTES = b"\0\0\x08"
_DIGITS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def _resources(*checksums: str) -> list[tuple[str, str]]:
    return [(f"{name}.gz", md5) for name, md5 in zip(_FILES, checksums, strict=True)]


def _read_idx(path: Path, dimensions: int) -> Tensor:
    """Read the file, or its gzipped form if only that is there."""
    if not path.exists():
        path = path.with_suffix(".gz")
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


class MNIST(_InMemory):
    mirrors: ClassVar = ["https://ossci-datasets.s3.amazonaws.com/mnist/"]
    resources: ClassVar = _resources(
        "f68b3c2dcbeaaa9fbdd348bbdeb94873",
        "d53e105ee54ea40749a09fcbcd1e9432",
        "9fb629c4189551a2d022fa330f9573f3",
        "ec29112dd5afa0611ce80d1b7f02629c",
    )
    classes = [f"{digit} - {name}" for digit, name in enumerate(_DIGITS)]  # noqa: RUF012

    @property
    def raw_folder(self) -> str:
        return os.path.join(self.root, type(self).__name__, "raw")

    # The names of `data` and `targets` in older tutorials.
    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)

    def download(self) -> None:
        for name, md5 in self.resources:
            packed = Path(self.raw_folder, name)
            if not packed.exists() and not packed.with_suffix("").exists():
                download_url(self.mirrors[0] + name, self.raw_folder, name, md5)

    def _load(self) -> None:
        images, labels = _FILES[:2] if self.train else _FILES[2:]
        self.data = _read_idx(Path(self.raw_folder, images), 3)
        self.targets = _read_idx(Path(self.raw_folder, labels), 1).long()

    def _classes_at(self, indices: Sequence[Any]) -> list[Any]:
        targets = self.targets.numpy() if isinstance(self.targets, Tensor) else self.targets
        return [int(targets[int(index)]) for index in indices]


class FashionMNIST(MNIST):
    mirrors: ClassVar = ["http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"]
    resources: ClassVar = _resources(
        "8d4fb7e6c68d591d4c3dfef9ec88bf0d",
        "25c81989df183df01b3e8a0aad5dffbe",
        "bef4ecab320f06d8554ea6380940ec79",
        "bb300cfdad3c16e7a12a480ee83cd310",
    )
    classes = [  # noqa: RUF012
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ]


class KMNIST(MNIST):
    mirrors: ClassVar = ["http://codh.rois.ac.jp/kmnist/dataset/kmnist/"]
    resources: ClassVar = _resources(
        "bdb82020997e1d708af4cf47b453dcf7",
        "e144d726b3acfaa3e44228e80efcd344",
        "5c965bf0a639b31b8f53240b1b52f4d7",
        "7320c461ea6c1c855c0b718fb2a4b134",
    )
    classes = ["o", "ki", "su", "tsu", "na", "ha", "ma", "ya", "re", "wo"]  # noqa: RUF012
