"""TensorBoard's file format: protocol buffers, each framed by its length and two checksums.

The few messages are spelled out by field number, since `tensorboard` needs gRPC.
"""

from __future__ import annotations

import struct
import time
from typing import Any

import numpy as np
from numpy.typing import NDArray

_CASTAGNOLI = 0x82F63B78
_STRING_DTYPE = 7
_SESSION_START = 1


def _checksum_of_byte(value: int) -> int:
    for _ in range(8):
        value = (value >> 1) ^ (_CASTAGNOLI * (value & 1))
    return value


_CHECKSUMS = [_checksum_of_byte(byte) for byte in range(256)]


def _masked_checksum(content: bytes) -> bytes:
    state = 0xFFFFFFFF
    for byte in content:
        state = _CHECKSUMS[(state ^ byte) & 0xFF] ^ (state >> 8)
    state ^= 0xFFFFFFFF
    return struct.pack("<I", ((state >> 15 | state << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def _varint(value: int) -> bytes:
    value %= 1 << 64
    digits = [value >> shift & 0x7F for shift in range(0, max(value.bit_length(), 1), 7)]
    return bytes([*(digit | 0x80 for digit in digits[:-1]), digits[-1]])


def _field(number: int, value: Any) -> bytes:
    """A NumPy float32 is a `float` field, and a Python float is a `double`."""
    if isinstance(value, int):
        return _varint(number << 3) + _varint(value)
    if isinstance(value, np.float32):
        return _varint(number << 3 | 5) + struct.pack("<f", value)
    if isinstance(value, float):
        return _varint(number << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, list):
        return b"".join(_field(number, each) for each in value)
    if isinstance(value, dict):
        value = b"".join(_field(*item) for item in value.items())
    content: bytes = value.encode() if isinstance(value, str) else value
    return _varint(number << 3 | 2) + _varint(len(content)) + content


def _record(seconds: float | None, fields: bytes) -> bytes:
    event = _field(1, time.time() if seconds is None else float(seconds)) + fields
    length = struct.pack("<Q", len(event))
    return length + _masked_checksum(length) + event + _masked_checksum(event)


def file_header() -> bytes:
    return _record(None, _field(3, "brain.Event:2"))


def event(value: dict[int, Any], step: Any, seconds: float | None) -> bytes:
    """`value` comes from one of the functions below."""
    return _record(seconds, _field(2, int(step or 0)) + _field(5, {1: value}))


def graph(definition: dict[int, object]) -> bytes:
    return _record(None, _field(4, definition))


def restart(step: int) -> bytes:
    """TensorBoard then drops what was logged from this step on."""
    return _record(None, _field(2, step) + _field(7, {1: _SESSION_START}))


def scalar(tag: str, value: float) -> dict[int, Any]:
    with np.errstate(over="ignore"):
        return {1: tag, 2: np.float32(value)}


def image(tag: str, height: int, width: int, channels: int, png: bytes) -> dict[int, Any]:
    return {1: tag, 4: {1: height, 2: width, 3: channels, 4: png}}


def histogram(tag: str, values: NDArray[Any], edges: NDArray[Any], counts: Any) -> dict[int, Any]:
    moments = values.min(), values.max(), values.size, values.sum(), values @ values
    # Each bucket is given by its right edge, so an empty one marks where the first begins.
    buckets = {6: edges.astype("<f8").tobytes(), 7: np.array([0, *counts], "<f8").tobytes()}
    return {1: tag, 5: dict(enumerate(map(float, moments), 1)) | buckets}


def text(tag: str, content: str) -> dict[int, Any]:
    tensor = {1: _STRING_DTYPE, 2: {2: {1: 1}}, 8: content}
    return {1: f"{tag}/text_summary", 8: tensor, 9: {1: {1: "text"}}}
