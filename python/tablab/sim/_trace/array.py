"""The stand-in for a NumPy array that a model computes with while it is traced.

Its methods are NumPy's functions, which in turn make such arrays. That is the tracer's one import
cycle, so `dispatch` is imported at the first call that needs it.
"""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable, Iterator
from functools import cache, partial
from types import ModuleType
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np

from tablab.sim._errors import current_place, refusal
from tablab.sim._trace import aliases, branches, build, indexing
from tablab.sim._trace.node import Array, Node, Shape, literal, rebuilt
from tablab.sim._trace.python_values import (
    are_python_numbers,
    is_at_object_array,
    object_array_places,
    python_numbers,
)

_MAX_OBJECT_ARRAY = 4096
_METHODS = frozenset(
    {"argmax", "argmin", "searchsorted"}
    | {"all", "any", "clip", "cumsum", "diagonal", "dot", "max", "mean", "min", "prod"}
    | {"cumprod", "repeat", "round", "squeeze", "std", "sum", "swapaxes", "take", "trace", "var"}
)
VARYING = "a value that depends on the time, the state or a swept parameter"

Kind = TypeVar("Kind", bound="Traced")


class Composite:
    """A value that is made of traced arrays: see complex_numbers.py."""


@cache
def _dispatch() -> ModuleType:
    return importlib.import_module("tablab.sim._trace.dispatch")


class _UnsizedError(TypeError, AttributeError):
    """`len(x)` fails on a number, and `hasattr(x, "__len__")` is false."""


class _Placeholder(str):
    """The text of a traced value can be printed, but not looked up or compared."""

    def _refuse(self, other: object = None) -> NoReturn:
        raise refusal(f"This is the text of {VARYING}.", "Compare the number itself.")

    __hash__ = __eq__ = __ne__ = __len__ = _refuse


def is_complex(value: object) -> bool:
    if type(value) in (Traced, float, int):
        return False
    if isinstance(value, (list, tuple)):
        return any(map(is_complex, value))
    if isinstance(value, (np.ndarray, np.generic)):
        return value.dtype.kind == "c"
    return isinstance(value, (complex, Composite))


def has_labels(value: object) -> bool:
    """Whether it is a pandas Series or DataFrame, or stands for one."""
    return hasattr(type(value), "iloc")


def lift(value: object) -> Node:
    """The node for anything that NumPy would take as an array."""
    if isinstance(value, Traced):
        return value.node
    if isinstance(value, (float, int)) and not isinstance(value, bool):
        return branches.number(value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return lift(value.tolist())
    if isinstance(value, (list, tuple)) and holds_traced(value):
        # A row of a table knows its items as one array.
        return getattr(value, "node", None) or build.stack([lift(item) for item in value])
    if isinstance(value, Composite):
        raise refusal("Real numbers are needed here.", "For complex states, give a complex y0.")
    return build.known(value)


def traced(value: object) -> Traced:
    return value if type(value) is Traced else Traced(lift(value))


def new_array(node: Node) -> Traced:
    """An array, not a scalar, even if it has no axes."""
    array = Traced(node)
    array.is_0d = True
    return array


def holds_traced(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(holds_traced, value))
    if isinstance(value, (Traced, Composite)):
        return True
    return isinstance(value, np.ndarray) and value.dtype == object and holds_traced(value.tolist())


def varies(value: object) -> bool:
    if isinstance(value, (list, tuple)):
        return any(map(varies, value))
    return isinstance(value, Traced) and value.node.op != "known"


def concrete(value: Any) -> Any:
    """The same value with real arrays in place of known stand-ins."""
    if type(value) in (list, tuple):
        return type(value)(map(concrete, value))
    if isinstance(value, Traced):
        node = value.node
        return np.array(node.detail, bool if node.is_bool else np.float64)[()]
    return value


def apply(op: str, *operands: Any) -> Traced:
    nodes = [lift(operand) for operand in operands]
    if nodes[0].is_bool and nodes[-1].is_bool:
        # They add up as Python's own, or as the items of a list that NumPy sums.
        if op == "add" and (are_python_numbers(nodes) or is_at_object_array()):
            raise refusal("Two truth values are added.", "Write `1.0 * a + b`, or `a | b`.")
        if op == "subtract" and is_at_object_array():
            raise refusal("Two truth values are subtracted.", "Write `1.0 * a - b`, or `a ^ b`.")
        op = {"add": "logical_or", "multiply": "logical_and"}.get(op, op)
    return Traced(build.elementwise(op, *nodes))


def python_number(value: Traced) -> Traced:
    python_numbers[value.node] = None
    return value


def as_int(whole: Traced) -> Traced:
    return Traced(build.retyped(whole.node, True))


def _multiply(a: object, b: object) -> Traced:
    for items, count in ((a, b), (b, a)) if python_numbers else ():
        if issubclass(type(items), (list, tuple)) and are_python_numbers([lift(count)]):
            raise refusal(f"A list is repeated by {VARYING}.", "To scale it, use `np.array`.")
    return apply("multiply", a, b)


def with_literals(formula: Callable[[Traced], Traced], x: object) -> Traced:
    """The formula's own numbers become part of the program, where others are its data."""
    given = lift(x)
    argument = Node("argument", (), given.shape)

    def settle(_: Node, node: Node) -> Node:
        return given if node is argument else literal(node.detail) if node.op == "known" else node

    return Traced(rebuilt(formula(Traced(argument)).node, settle))


def subtract(a: object, b: object) -> Traced:
    """Near zero, `exp(x) - 1` would be all rounding, and so would a rate that divides by it."""
    for one, other in ((b, a), (a, b)):
        is_one = type(one) in (int, float) and one == 1
        if is_one and isinstance(other, Traced) and other.node.op == "exp":
            change = Traced(build.elementwise("expm1", *other.node.args))
            return change if one is b else -change
    return apply("subtract", a, b)


def power(base: Any, exponent: Any) -> Traced:
    # Parameters have other types than these, so their values never shape the program.
    if type(exponent) in (int, float) and abs(exponent) <= 16 and (2 * exponent) % 1 == 0:
        nodes = lift(base), _exponent_node(base, exponent)
    else:
        nodes = lift(base), lift(exponent)
    result = build.elementwise("power", *nodes)
    if nodes[0].is_whole and (type(exponent) is int or nodes[1].is_whole):
        # For Python's own integers, a negative exponent gives a float.
        result.is_whole = bool(result.shape) or (not varies(exponent) and bool(exponent >= 0))
    return Traced(result)


def matmul(a: object, b: object) -> Traced:
    left, right = lift(a), lift(b)
    product = Traced(build.matmul(left, right))
    return product != 0 if left.is_bool and right.is_bool else product


def _exponent_node(base: object, exponent: float) -> Node:
    return literal(exponent) if varies(base) else build.known(exponent)


def _operator(
    name: str, real_form: Callable[[Any, Any], Any] | None = None
) -> tuple[Any, Any, Any]:
    form = real_form or partial(apply, name)

    def function(a: object, b: object) -> Any:
        if type(a) not in _USUAL or type(b) not in _USUAL:
            if is_complex(b) or is_complex(a):
                return _dispatch().complex_numbers.call_ufunc(name, a, b)
            if has_labels(a) or has_labels(b):
                return _dispatch().labels.combine(form, a, b)
        return form(a, b)

    def in_place(self: Traced, other: object) -> Any:
        result = function(self, other)
        if not self.shape and (not self.is_0d or type(result) is not Traced or result.shape):
            return result
        self.overwrite(build.broadcast(lift(result), self.shape))
        return result.of(self, result.index) if has_labels(result) else self

    return function, (lambda a, b: function(b, a)), in_place


def _logical(op: str, *operands: Any) -> Traced:
    if not all(lift(operand).is_bool for operand in operands):
        raise refusal("`&`, `|`, `^` and `~` need truth values.", "Write `(a > 0) & (b > 0)`.")
    return apply(op, *operands)


class _Link(NamedTuple):
    """From a view to its parent."""

    parent: Traced
    read: Callable[[Node], Node]
    # Gives the parent's node from its old one and the view's new one.
    write: Callable[[Node, Node], Node]
    # Takes the same view of a real array.
    move: Callable[[Array], Array]


class Traced:
    """A scalar or a mutable array. A view reads from its parent and writes to it, as in NumPy."""

    __slots__ = ("_link", "_node", "_parent_node", "is_0d")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, node: Node) -> None:
        self._node = node
        self._link: _Link | None = None
        # Whether it is an array even if it has no axes.
        self.is_0d = False

    @property
    def is_array(self) -> bool:
        return self.is_0d or bool(self._node.shape)

    @property
    def node(self) -> Node:
        if self._link is not None:
            parent, read, _, _ = self._link
            if parent.node is not self._parent_node:
                self._parent_node: Node = parent.node
                self._node = read(parent.node)
        return self._node

    @node.setter
    def node(self, node: Node) -> None:
        if self._link is None:
            self._node = node
        else:
            parent, _, write, _ = self._link
            parent.node = write(parent.node, node)

    def overwrite(self, node: Node) -> None:
        if aliases.lent:
            aliases.check_not_lent(self.base)
        self.node = node

    @property
    def base(self) -> Traced:
        """The array that owns the elements."""
        return self if self._link is None else self._link.parent.base

    def derive(
        self,
        read: Callable[[Node], Node],
        write: Callable[[Node, Node], Node],
        move: Callable[[Array], Array],
        is_0d: bool = True,
    ) -> Traced:
        """A view, unless it or this is a scalar."""
        view = Traced(read(self.node))
        if self.is_array and (is_0d or view.shape):
            view._link, view._parent_node = _Link(self, read, write, move), self.node
            view.is_0d = True
        return view

    def seen_as(self, kind: type[Kind]) -> Kind:
        """A view of all of it."""
        view = kind(self.node)
        link = _Link(self, lambda node: node, lambda _, new: new, lambda real: real)
        view._link, view._parent_node = link, self.node
        return view

    def follower(self, read: Callable[[Traced], Traced], move: Callable[[Array], Array]) -> Traced:
        """A view that sees later writes to this array, but cannot pass on its own."""
        return self.derive(lambda node: read(Traced(node)).node, aliases.refuse_write, move, False)

    def tie_to(self, anchor: Traced) -> None:
        """For arrays that may share elements in a way that is lost: none can be written."""
        node = self.node
        self._link = _Link(
            anchor, lambda _: node, aliases.refuse_write, lambda _: np.empty(node.shape, bool)
        )
        self._parent_node = anchor.node

    def _laid_out(self, order: aliases.Order) -> Array:
        """A real array with the strides that this one has, if its base is in that order."""
        if self._link is None:
            return np.empty(self.shape, bool, order)
        return self._link.move(self._link.parent._laid_out(order))

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """`isinstance` and `np.isscalar` then lead a model down the path that it takes in SciPy."""
        if self.is_array or not self._node.is_whole:
            return np.ndarray if self.is_array else np.float64
        own = bool if self._node.is_bool else int
        return own if are_python_numbers([self._node]) else self.dtype.type

    @property
    def shape(self) -> Shape:
        return self._node.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self._node.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(
            bool if self.node.is_bool else np.int64 if self.node.is_whole else np.float64
        )

    @property
    def T(self) -> Traced:
        return self.transpose()

    @property
    def real(self) -> Traced:
        return self

    @property
    def imag(self) -> Traced:
        return Traced(build.filled(self.shape, 0.0))

    @property
    def flat(self) -> Traced:
        return self.reshaped_view((-1,)).seen_as(_Flat)

    def reshape(self, *shape: Any, order: str = "C") -> Traced:
        sizes = tuple(int(operator.index(n)) for n in np.ravel(shape))
        if order == "F":
            return self.T.reshape(sizes[::-1]).T
        if order != "C":
            raise refusal(f"A model cannot reshape in order {order!r}.", 'Use "C" or "F".')
        return self._reshaped(sizes, lambda real: real.reshape(sizes))

    def ravel(self, order: str = "C") -> Traced:
        if order != "C":
            return self.T.ravel() if order == "F" else self.reshape(-1, order=order)
        return self._reshaped((-1,), np.ravel)

    def _reshaped(self, sizes: Shape, move: Callable[[Array], Array]) -> Traced:
        """A view where NumPy's `move` gives one, and else a copy."""
        if self._link is None or aliases.is_view(move, self._laid_out("C")):
            return self.reshaped_view(sizes)
        base, copy = self.base, Traced(build.reshape(self.node, sizes))
        # What is computed from transposed arrays is in Fortran's order, which no trace shows.
        if (
            base.ndim < 2
            or base.node.op == "state"
            or not aliases.is_view(move, self._laid_out("F"))
        ):
            return copy
        read, write = aliases.view_or_copy(base.node, copy.node)
        return base.derive(read, write, lambda _: np.empty(copy.shape, bool))

    def reshaped_view(self, sizes: Shape) -> Traced:
        """Whatever the strides are."""
        return self.derive(
            lambda node: build.reshape(node, sizes),
            lambda old, new: build.reshape(new, old.shape),
            lambda real: real.reshape(sizes),
        )

    def transpose(self, *axes: Any) -> Traced:
        order = [int(axis) % self.ndim for axis in np.ravel(axes)] or range(self.ndim)[::-1]
        back = sorted(range(len(order)), key=order.__getitem__)
        return self.derive(
            lambda node: build.transpose(node, order),
            lambda _, new: build.transpose(new, back),
            lambda real: real.transpose(order),
        )

    def copy(self) -> Traced:
        return self._like(self.node)

    def _like(self, node: Node) -> Traced:
        return new_array(node) if self.is_array else Traced(node)

    __copy__ = conj = conjugate = copy

    def __deepcopy__(self, memo: object) -> Traced:
        return self.copy()

    def flatten(self, order: str = "C") -> Traced:
        return Traced(build.reshape(self.node, (-1,))) if order == "C" else self.ravel(order).copy()

    def fill(self, value: object) -> None:
        self[...] = value

    def item(self) -> Traced:
        return Traced(build.reshape(self.node, ()))

    def tolist(self) -> Any:
        return [item.tolist() for item in self] if self.shape else self.item()

    def astype(self, dtype: Any, copy: bool = True) -> Any:
        kind = np.dtype(dtype).kind
        if not copy and np.dtype(dtype) == self.dtype:
            return self
        if kind != "f" and not varies(self):
            return concrete(self).astype(dtype)
        if kind == "c":
            return self + 0j
        if kind not in "biuf":
            raise refusal(f"A model cannot compute in {np.dtype(dtype)}.", "Use real numbers.")
        if kind == "f":
            return self._like(build.elementwise("positive", self.node))
        return self._like(build.cast(self.node, build.known(np.dtype(dtype).type(0))))

    @property
    def __len__(self) -> Callable[[], int]:
        if not self.shape:
            raise _UnsizedError("len() of unsized object")
        return lambda: self.shape[0]

    @property
    def __iter__(self) -> Callable[[], Iterator[Traced]]:
        count = len(self)
        return lambda: map(self.__getitem__, range(count))

    def __getitem__(self, key: object) -> Traced:
        shape = self.shape
        if type(key) is int and len(shape) == 1 and 0 <= key < shape[0]:
            return Traced(build.make("view", (self.node,), (), ((key, 1, -1),), self.node.is_bool))
        if varies(key):
            return traced(_dispatch().lookups.read(self, key if type(key) is tuple else (key,)))
        key = _fixed_key(key)
        if not indexing.is_basic(key):
            return Traced(indexing.read(self.node, key))
        return self.derive(
            lambda node: indexing.read(node, key),
            lambda old, new: indexing.write(old, key, new),
            operator.itemgetter(key),
            ... in key,
        )

    def __setitem__(self, key: Any, value: Any) -> None:
        # An int that becomes a float first stays one number for all paths.
        node = lift(float(value) if type(value) is int else value)
        if node.is_whole or self.node.is_whole:
            node = build.cast(node, self.node)
        is_mask = isinstance(key, Traced) and key.node.is_bool and key.shape == self.shape
        if not varies(key):
            self.overwrite(indexing.write(self.node, _fixed_key(key), node))
        elif is_mask and not node.shape:
            self.overwrite(build.elementwise("where", key.node, node, self.node))
        else:
            _dispatch().lookups.write(self, key if type(key) is tuple else (key,), Traced(node))

    def __bool__(self) -> bool:
        if self.size != 1:
            raise refusal(
                "The truth value of an array with more than one element is ambiguous.",
                "Write `np.where(condition, a, b)`, or use `.any()` or `.all()`.",
            )
        if not varies(self):
            return bool(concrete(self))
        if not self.node.is_bool and is_at_object_array():
            raise refusal(
                "A number in a list is taken as a truth value.", "Pass `np.array([a, b])`."
            )
        return branches.decide(build.reshape(self.node, ()))

    def __float__(self) -> float:
        if varies(self):
            raise refusal(
                f"A Python float is needed here, but this is {VARYING}.",
                "Call NumPy's form of the function, as in `np.sin(x)`, leave out `float(...)`, "
                "and make any array that you fill inside the model, with `np.zeros_like(y)`.",
            )
        return float(concrete(self))

    def __int__(self) -> int:
        if varies(self):
            raise refusal(
                f"A Python integer is needed here, but this is {VARYING}.",
                "Write `np.floor(x)` to round, and `np.interp(x, points, values)` for a table.",
            )
        return int(concrete(self))

    def __index__(self) -> int:
        return self.__int__() if varies(self) else operator.index(concrete(self))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        if not varies(self):
            return np.asarray(concrete(self), dtype) if copy else _read_only(self, dtype)
        if (
            self.size > _MAX_OBJECT_ARRAY
            or np.dtype(object if dtype is None else dtype).kind != "O"
        ):
            raise refusal(
                f"A real NumPy array is needed here, but this is {VARYING}.",
                "Use the `np.*` functions, such as `np.interp` for a table, and make any array "
                "that you fill inside the model, with `np.zeros_like(y)`.",
            )
        object_array_places.add(current_place())
        elements = np.empty(self.shape, object)
        for index in np.ndindex(self.shape):
            elements[index] = self[index]
        return elements

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return _dispatch().call_ufunc(ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: object, args: Any, options: Any) -> Any:
        return _dispatch().call_function(function, args, options)

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return partial(_dispatch().call_form, name, self)
        if (
            name in _dispatch().UFUNCS
        ):  # NumPy applies a ufunc to an object array through such methods
            return partial(_dispatch().UFUNCS[name], self)
        if name.startswith("_") or varies(self):
            raise AttributeError(f"an array inside a model has no attribute {name!r}")
        return getattr(_read_only(self), name)

    def __repr__(self) -> str:
        if varies(self):
            return _Placeholder(f"<traced array of shape {self.shape}>")
        return repr(concrete(self))

    def __format__(self, spec: str) -> str:
        return repr(self) if varies(self) else format(concrete(self), spec)

    def __divmod__(self, other: object) -> tuple[Traced, Traced]:
        return self // other, self % other

    __add__, __radd__, __iadd__ = _operator("add")
    __sub__, __rsub__, __isub__ = _operator("subtract", subtract)
    __mul__, __rmul__, __imul__ = _operator("multiply", _multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operator("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operator("floor_divide")
    __mod__, __rmod__, __imod__ = _operator("remainder")
    __pow__, __rpow__, __ipow__ = _operator("power", power)
    __matmul__, __rmatmul__, __imatmul__ = _operator("matmul", matmul)
    __and__, __rand__, __iand__ = _operator("and", partial(_logical, "logical_and"))
    __or__, __ror__, __ior__ = _operator("or", partial(_logical, "logical_or"))
    __xor__, __rxor__, __ixor__ = _operator("xor", partial(_logical, "logical_xor"))
    __lt__, __gt__, _ = _operator("less")
    __le__, __ge__, _ = _operator("less_equal")
    __eq__ = _operator("equal")[0]
    __ne__ = _operator("not_equal")[0]

    def __neg__(self) -> Traced:
        return apply("negative", self)

    def __pos__(self) -> Traced:
        return Traced(self.node)

    def __abs__(self) -> Traced:
        return apply("absolute", self)

    def __invert__(self) -> Traced:
        return _logical("logical_not", self)

    def __round__(self, digits: int | None = None) -> Any:
        rounded = _dispatch().FUNCTIONS["round"](self, digits or 0)
        return python_number(as_int(rounded)) if digits is None else rounded


class _Flat(Traced):
    """What is read from it is a copy."""

    __slots__ = ()

    def __getitem__(self, key: object) -> Traced:
        return Traced(super().__getitem__(key).node)


_USUAL = frozenset({Traced, float, int, np.float64})


def _fixed_key(key: object) -> indexing.Key:
    return tuple(concrete(key if isinstance(key, tuple) else (key,)))


def _read_only(array: Traced, dtype: Any = None) -> Array:
    copy = np.asarray(concrete(array), dtype)
    aliases.lend(array.base, copy)
    return copy
