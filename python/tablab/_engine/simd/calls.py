"""Makes SIMD code a built-in function of Python, which reads its arguments from their objects.

A call then costs what one of `len` does. Through JavaScript it would cost more than a small op.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import struct
from collections.abc import Callable, Hashable

import numpy as np

from tablab._engine import dtypes, simd
from tablab._engine.array import PINNED, Array, MetaStorage, Storage
from tablab._engine.simd import assembly
from tablab._engine.simd.assembly import F64, I32, RETURN, Int, emit, integer, when
from tablab._engine.simd.lanes import Doubles, Lanes, instruction

# It says whether it did the work.
Kernel = Callable[..., bool]

# Places in CPython's and NumPy's structures, in bytes, and flags of theirs.
_TYPE, _BYTES_DATA, _NUMPY_DATA, _NUMPY_FLAGS = 4, 16, 8, 32
_FAST_CALL, _WRITEABLE = 0x80, 0x400
_NAME = ctypes.create_string_buffer(b"simd_kernel")
_definitions: list[object] = []


class Call:
    """The arguments, which are taken in their order. Nothing checks their types."""

    def __init__(self, arguments: Int) -> None:
        self._objects = (arguments.load(4 * place) for place in itertools.count())

    def array(self, itemsize: int = 4, is_written: bool = False) -> Int:
        """The address of an engine array's first element. It declines to write read-only memory."""
        array = next(self._objects)
        storage = array.load(_slot(Array, "storage"))
        memory, copy = storage.load(_slot(Storage, "host")), storage.load(_slot(Storage, "copy"))
        start = _python("PyLong_AsUnsignedLongMask", array.load(_slot(Array, "offset"))) * itemsize
        is_away = copy.differs(id(None)) & copy.differs(id(PINNED))
        with when(is_away | memory.load(_TYPE).differs(id(np.ndarray))):
            memory.set(_python("PyObject_CallOneArg", id(Array.memory), array))
            self._end_if(memory.equals(0), 0)
            # The array keeps it alive.
            emit(assembly.called(_pointer("Py_DecRef"), memory, result=b""))
            start.set(integer(0))
        if is_written:
            self.decline_if((memory.load(_NUMPY_FLAGS) & _WRITEABLE).equals(0))
        return memory.load(_NUMPY_DATA) + start

    def values(self) -> Int:
        """The address of a NumPy array's first element."""
        return next(self._objects).load(_NUMPY_DATA)

    def integer(self) -> Int:
        return _python("PyLong_AsUnsignedLongMask", next(self._objects))

    def integers(self) -> Callable[[], Int]:
        """Reads, one at a call, the numbers that `packed` was given."""
        table, places = next(self._objects), itertools.count(_BYTES_DATA, 4)
        return lambda: table.load(next(places))

    def double(self) -> Doubles:
        read = assembly.called(_pointer("PyFloat_AsDouble"), next(self._objects), result=F64)
        value = Doubles.computed(read, instruction(0x14))
        self._end_if(_python("PyErr_Occurred"), 0)
        return value

    def number(self) -> Lanes:
        return self.double().narrowed().shuffled(0, 0, 0, 0)

    def decline_if(self, condition: Int) -> None:
        self._end_if(condition, id(False))

    def _end_if(self, condition: Int, result: int) -> None:
        with when(condition):
            emit(integer(result), RETURN)


def suits(array: Array) -> bool:
    """Whether the kernels for float32 can take it."""
    layout = array.layout
    is_plain = layout.dtype is dtypes.float32 and layout.size > 0 and not layout.gpu
    return simd.IS_AVAILABLE and is_plain and array.storage.__class__ is not MetaStorage


def packed(*numbers: int) -> bytes:
    return struct.pack(f"{len(numbers)}I", *[number % 2**32 for number in numbers])


@functools.cache
def kernel(write: Callable[..., None], *variant: Hashable) -> Kernel:
    """The code that `write(call, *variant)` gives."""

    def function(_module: Int, arguments: Int, _count: Int) -> None:
        write(Call(arguments), *variant)
        emit(integer(id(True)))

    pointer = simd.linker().add_function(assembly.module(function, I32))
    definition = (ctypes.c_uint32 * 4)(ctypes.addressof(_NAME), pointer, _FAST_CALL, 0)
    _definitions.append(definition)
    create = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)
    made: Kernel = create(_pointer("PyCFunction_NewEx"))(definition, None, None)
    return made


def _python(name: str, *arguments: Int | int) -> Int:
    return Int.computed(assembly.called(_pointer(name), *arguments, result=I32))


@functools.cache
def _pointer(name: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


@functools.cache
def _slot(kind: type, name: str) -> int:
    """Where an instance keeps the attribute."""
    instance: object = object.__new__(kind)
    setattr(instance, name, kind)
    return ctypes.string_at(id(instance), kind.__basicsize__).rindex(packed(id(kind)))
