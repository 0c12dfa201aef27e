"""Fetching and unpacking the files of datasets."""

from __future__ import annotations

import gzip
import hashlib
import os
import shutil
import tarfile
import zipfile
from pathlib import Path
from typing import Any

from tablab.torch.hub import download_url_to_file


def check_integrity(fpath: Any, md5: str | None = None) -> bool:
    if not os.path.isfile(fpath):
        return False
    with open(fpath, "rb") as file:
        return md5 is None or hashlib.file_digest(file, "md5").hexdigest() == md5


def download_url(url: str, root: Any, filename: Any = None, md5: str | None = None) -> None:
    path = Path(root, filename or os.path.basename(url)).expanduser()
    if check_integrity(path, md5):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    # Under another name until it is checked, so that a wrong file is never taken for the data.
    arrived = path.with_name(f"{path.name}.unchecked")
    try:
        download_url_to_file(url, arrived)
    except OSError as error:
        raise RuntimeError(
            f"Could not download {url} ({error}). You can put the file at {path} yourself"
        ) from error
    if not check_integrity(arrived, md5):
        arrived.unlink()
        raise RuntimeError(f"The file from {url} does not have the MD5 checksum {md5}")
    arrived.replace(path)


def extract_archive(from_path: Any, to_path: Any = None, remove_finished: bool = False) -> Any:
    source = Path(from_path)
    folder = source.parent if to_path is None else Path(to_path)
    if source.suffix == ".zip":
        with zipfile.ZipFile(source) as archive:
            archive.extractall(folder)
    elif {".tar", ".tgz"} & set(source.suffixes):
        with tarfile.open(source) as bundle:
            bundle.extractall(folder, filter="data")
    elif source.suffix == ".gz":
        folder.mkdir(parents=True, exist_ok=True)
        with gzip.open(source) as packed, (folder / source.stem).open("wb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    else:
        raise RuntimeError(f"{source} is not a zip, tar or gzip file")
    if remove_finished:
        source.unlink()
    return str(folder)


def download_and_extract_archive(
    url: str,
    download_root: Any,
    extract_root: Any = None,
    filename: Any = None,
    md5: str | None = None,
    remove_finished: bool = False,
) -> None:
    path = Path(download_root, filename or os.path.basename(url)).expanduser()
    download_url(url, path.parent, path.name, md5)
    extract_archive(path, extract_root, remove_finished)
