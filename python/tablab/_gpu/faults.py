"""The errors that kernels report through the device's fault record (shaders/lib/faults.wgsl)."""

from __future__ import annotations

_BAD_INDEX = 1
_ZERO_DIVISOR = 2
_FIRST_CHECK = 3

_checks: dict[tuple[type[Exception], str], int] = {}


def code_of(error_type: type[Exception], message: str) -> int:
    """What a kernel reports to have this raised. Its number takes the place of `{}`."""
    return _checks.setdefault((error_type, message), _FIRST_CHECK + len(_checks))


def describe(record: memoryview, kernel: str) -> Exception:
    code, number = record[0] >> 1, int.from_bytes(record[1:3], "little", signed=True)
    if code == _BAD_INDEX:
        return IndexError(
            f"index {number} is out of bounds for a dimension with size {record[3]} "
            f"(on the GPU, in {kernel} or a later indexing op)"
        )
    if code == _ZERO_DIVISOR:
        return RuntimeError(f"ZeroDivisionError (integer division on the GPU, in {kernel})")
    error_type, message = list(_checks)[code - _FIRST_CHECK]
    return error_type(
        f"{message.replace('{}', str(number))} (found on the GPU, in an op since the last read)"
    )
