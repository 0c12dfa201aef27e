"""The two classes of TorchCodec through which torchaudio reads and writes files.

Plain WAV files need no package. Everything else goes to `soundfile`, which the kernel fetches.
"""

from __future__ import annotations

import io
import os
import struct
import wave
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab.torch._tensor import Tensor

# As (frames, channels).
_Samples = NDArray[np.float32]
_INTEGERS, _FLOATS, _EXTENSIBLE = 1, 3, 0xFFFE


def _chunks(content: bytes) -> Iterator[tuple[bytes, memoryview]]:
    at = 12
    while at + 8 <= len(content):
        name, size = struct.unpack_from("<4sI", content, at)
        if name == b"data" and not size:  # A recorder that could not go back to write it.
            size = len(content)
        yield name, memoryview(content)[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def _read_wav(content: bytes) -> tuple[_Samples, int] | None:
    """The standard library's `wave` reads no floats."""
    if content[:4] + content[8:12] != b"RIFFWAVE":
        return None
    chunks = dict(_chunks(content))
    if len(chunks.get(b"fmt ", b"")) < 16 or b"data" not in chunks:
        raise ValueError("the WAV file is cut short or damaged")
    header, data = chunks[b"fmt "], chunks[b"data"]
    coding, channels, rate, _, _, bits = struct.unpack_from("<HHIIHH", header)
    if coding == _EXTENSIBLE:
        coding = int.from_bytes(header[24:26], "little")
    width = -(-bits // 8)
    if not channels or width not in {_INTEGERS: (1, 2, 3, 4), _FLOATS: (4, 8)}.get(coding, ()):
        return None
    data = data[: len(data) - len(data) % (width * channels)]
    samples: NDArray[np.floating]
    if coding == _FLOATS:
        samples = np.frombuffer(data, f"<f{width}")
    elif width == 1:
        samples = np.frombuffer(data, np.uint8).astype(np.float32) / 128 - 1
    else:
        words = np.zeros((len(data) // width, 4), np.uint8)
        words[:, -width:] = np.frombuffer(data, np.uint8).reshape(-1, width)
        samples = words.view("<i4").astype(np.float32) / np.float32(2**31)
    return samples.astype(np.float32).reshape(-1, channels), rate


def _read_other(content: bytes) -> tuple[_Samples, int]:
    import soundfile

    samples, rate = soundfile.read(io.BytesIO(content), dtype="float32", always_2d=True)
    return samples, rate


def _content(source: str | os.PathLike[str] | BinaryIO | bytes | Tensor) -> bytes:
    if isinstance(source, Tensor):
        return bytes(source.contiguous().numpy())
    if isinstance(source, str) and source.startswith(("http://", "https://")):
        import urllib.request

        with urllib.request.urlopen(source) as response:
            return bytes(response.read())
    if isinstance(source, (str, os.PathLike)):
        return Path(source).read_bytes()
    return source if isinstance(source, bytes) else source.read()


class AudioDecoder:
    def __init__(self, source: str | os.PathLike[str] | BinaryIO | bytes | Tensor) -> None:
        content = _content(source)
        self._samples, rate = _read_wav(content) or _read_other(content)
        self.metadata = SimpleNamespace(sample_rate=rate)

    def get_all_samples(self) -> SimpleNamespace:
        return SimpleNamespace(data=torch.from_numpy(np.ascontiguousarray(self._samples.T)))


class AudioEncoder:
    def __init__(self, samples: Tensor, *, sample_rate: int) -> None:
        self._samples, self._rate = samples.detach().cpu().numpy().T, sample_rate

    def to_file(self, dest: str | os.PathLike[str], *, bit_rate: int | None = None) -> None:
        """The file is touched only once all of it is encoded."""
        path, file = Path(dest), io.BytesIO()
        if path.suffix.lower() == ".wav":
            with wave.open(file, "wb") as writer:
                writer.setparams((self._samples.shape[1], 2, self._rate, 0, "NONE", ""))
                levels = np.rint(np.nan_to_num(self._samples).clip(-1, 1 - 2**-15) * 2**15)
                writer.writeframes(levels.astype(np.int16).tobytes())
        elif bit_rate is not None:
            raise NotImplementedError("tablab cannot set a bit rate: leave `compression` out")
        else:
            import soundfile

            soundfile.write(file, self._samples.clip(-1, 1), self._rate, format=path.suffix[1:])
        path.write_bytes(file.getvalue())
