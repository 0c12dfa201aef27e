"""Copies what a piece of code can reach, as starting a process would, but lends large arrays.

`copy.deepcopy` would copy every array, fail on an open file, take seconds for a list of file
names, and leave the variables that functions use shared.
"""

from __future__ import annotations

import copyreg
import dis
import functools
import random
import sys
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import PosixPath, WindowsPath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from tablab._engine import elementwise, transfer
from tablab._engine.array import Array
from tablab._engine.dtypes import DType, Values
from tablab.torch._lazy import plain_class
from tablab.torch._random.generator import default_generator
from tablab.torch._tensor import Tensor, wrap
from tablab.torch.utils.data._variables import Variable, attribute, cell_content, module_global

_Value = TypeVar("_Value")

_IMMUTABLE = {type(None), bool, int, float, complex, str, bytes, range, object, DType, PosixPath}
_IMMUTABLE.update([WindowsPath], (kind for kind in np.sctypeDict.values() if kind is not np.void))
# Their objects lead out of the process, or are made to be shared between processes.
_SHARED_MODULES = (
    *("multiprocessing.", "threading.", "logging.", "weakref.", "asyncio.", "concurrent."),
    *("_io.", "typing.", "IPython.", "ipywidgets.", "tqdm.", "tablab._kernel.", "tablab.numpy."),
    *("tablab.torch.utils.data.dataloader.", "tablab.torch.utils.data._workers."),
)
_PLAIN_REDUCERS = object.__reduce_ex__, object.__reduce__


class Fork:
    """`copy` gives the new process's objects. `variables` are its own values of users' globals,
    closures and class attributes, which must be swapped in while it runs.

    Once `budget` bytes of arrays are copied, further ones are lent as read-only views.
    """

    def __init__(self, budget: float, follows_code: bool = True) -> None:
        self.variables: dict[tuple[int, str], Variable] = {}
        self.has_loans = False
        # These cannot be made read-only.
        self.gpu_loans: list[Tensor] = []
        self._budget = budget
        self._follows_code = follows_code
        # A worker's turn swaps the state of these generators.
        swapped = (vars(random)["_inst"], vars(np.random.mtrand)["_rand"], default_generator)
        # By id, with the original, which must live so that its id is not used again.
        self._copies: dict[int, tuple[object, object]] = {id(x): (x, x) for x in swapped}
        # Objects are filled in from a queue, since a chain of them may be too long for recursion.
        self._unfinished: list[Callable[[], object]] = []

    def copy(self, value: _Value) -> _Value:
        made = self._copy(value)
        while self._unfinished:
            self._unfinished.pop()()
        self._copies.clear()
        return cast(_Value, made)

    def _copy(self, value: Any) -> Any:
        kind = type(value)
        if kind in _IMMUTABLE:
            return value
        if known := self._copies.get(id(value)):
            return known[1]
        if kind in (list, dict):
            made = self._note(value, value.copy())
            self._fill(made)
            return made
        return self._note(value, self._copy_object(value, kind))

    def _note(self, value: object, made: _Value) -> _Value:
        self._copies[id(value)] = value, made
        return made

    def _fill(self, container: list[Any] | dict[Any, Any]) -> None:
        """Replace what a shallow copy holds with copies."""
        if isinstance(container, list):
            if not _are_immutable(container):
                container[:] = map(self._copy, container)
        elif not (_are_immutable(container) and _are_immutable(container.values())):
            items = [(self._copy(key), self._copy(item)) for key, item in container.items()]
            container.clear()
            container.update(items)

    def _copy_object(self, value: Any, kind: type) -> object:
        if kind is tuple:
            return tuple(map(self._copy, value))
        if kind is set:
            return value.copy() if _are_immutable(value) else set(map(self._copy, value))
        if issubclass(kind, np.ndarray):
            return self._copy_array(value)
        if issubclass(kind, Tensor):
            return self._copy_tensor(value)
        if kind is MethodType:
            return MethodType(self._copy(value.__func__), self._copy(value.__self__))
        if kind is FunctionType or issubclass(kind, (type, ModuleType)):
            if self._follows_code:
                self._unfinished.append(functools.partial(self._follow, value))
            return value
        if f"{kind.__module__}.".startswith(_SHARED_MODULES):
            return value
        self._copy(kind)
        if hasattr(kind, "__del__"):
            # A second object would close the file or connection that the first still uses.
            if self._follows_code and _is_users(kind.__module__) and hasattr(value, "__dict__"):
                self._own(attribute(value, "__dict__"))
            return value
        if (kind.__reduce_ex__, kind.__reduce__) != _PLAIN_REDUCERS:
            return self._rebuild(value)
        try:
            made = object.__new__(kind)
        except TypeError:
            return self._rebuild(value)
        return self._copy_instance(value, made)

    def _copy_instance(self, value: object, made: object) -> object:
        """`__getstate__` is not asked, as it is not when a process forks."""
        image = sys.modules.get("PIL.Image")
        is_image = image is not None and isinstance(value, image.Image)
        if is_image:
            cast(Any, value).load()
        state: Any = object.__getstate__(value)
        if state is None and not _is_users(type(value).__module__):
            return value  # A library's marker, which it compares by identity.
        own, slots = state if isinstance(state, tuple) else (state, {})
        if own:
            vars(made).update(vars(value))  # Unlike `own`, it omits what a module has cached.
            self._unfinished.append(functools.partial(self._fill, vars(made)))
        for name, item in slots.items():
            object.__setattr__(made, name, item)
            self._unfinished.append(functools.partial(self._fill_slot, made, name, item))
        if is_image:
            cast(Any, made).readonly = 1  # Pillow then copies the pixels before it writes.
        return made

    def _fill_slot(self, made: object, name: str, item: object) -> None:
        object.__setattr__(made, name, self._copy(item))

    def _rebuild(self, value: Any) -> object:
        """By pickle's protocol. What has none, such as a lock or a generator, stays shared."""
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            recipe = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            return value
        if isinstance(recipe, str):
            return value
        state, items, pairs = (*recipe, None, None, None)[2:5]
        made = recipe[0](*self._copy(recipe[1]))
        if made is value:
            return value
        self._note(value, made)
        if state is not None and hasattr(made, "__setstate__"):
            made.__setstate__(self._copy(state))
        elif state is not None:
            for part in filter(None, state if isinstance(state, tuple) else [state]):
                for name, item in part.items():
                    self._fill_slot(made, name, item)
        for item in items or ():
            made.append(self._copy(item))
        for key, item in pairs or ():
            made[self._copy(key)] = self._copy(item)
        return made

    def _is_affordable(self, nbytes: int) -> bool:
        if nbytes > self._budget:
            self.has_loans = True
            return False
        self._budget -= nbytes
        return True

    def _copy_array(self, array: Values) -> Values:
        if getattr(array, "mode", None) in ("r", "r+", "w+"):  # A map of a file.
            return array
        if array.dtype == object:
            made = self._note(array, array.copy())
            if not _are_immutable(items := array.ravel().tolist()):
                made.flat[:] = np.fromiter(map(self._copy, items), object, len(items))
            return made
        return array.copy("K") if self._is_affordable(array.nbytes) else _read_only(array)

    def _copy_tensor(self, tensor: Tensor) -> Tensor:
        if tensor._is_sparse or tensor.is_meta or (tensor.is_cpu and tensor.is_shared()):
            return tensor
        array: Array = tensor._array
        if self._is_affordable(array.layout.nbytes):
            made = wrap(elementwise.clone(array))
        elif tensor.is_cuda:
            self.gpu_loans.append(tensor)
            return tensor
        else:
            made = wrap(transfer.share(_read_only(array.shared_memory()), array.layout.dtype))
        made.__class__ = plain_class(type(tensor))
        if vars(tensor):
            vars(made).update(vars(tensor))
            self._unfinished.append(functools.partial(self._fill, vars(made)))
        return made.requires_grad_() if tensor.requires_grad else made

    def _follow(self, code: FunctionType | type | ModuleType) -> None:
        """Find the variables that a user's function, class or module could change."""
        if isinstance(code, FunctionType):
            self._copy(getattr(code, "__wrapped__", None))
            if not _is_users(code.__globals__.get("__name__")):
                return
            for name in _global_names(code.__code__):
                self._own(module_global(code.__globals__, name))
            for cell in code.__closure__ or ():
                self._own(cell_content(cell))
            if code.__defaults__:
                self._own(attribute(code, "__defaults__"))
        elif isinstance(code, ModuleType):
            if _is_users(code.__name__) and code.__name__ != "__main__":
                for name in [name for name in vars(code) if not name.startswith("__")]:
                    self._own(module_global(vars(code), name))
        elif _is_users(code.__module__):
            self._copy(code.__bases__)
            for name, member in list(vars(code).items()):
                if hasattr(type(member), "__get__"):
                    self._copy(_function_of(member))
                elif not (name.endswith("_") or name == "_abc_impl" or type(member) is code):
                    self._own(attribute(code, name))

    def _own(self, variable: Variable) -> None:
        if variable.key not in self.variables and variable.can_be_set():
            self.variables[variable.key] = variable
            variable.value = self._copy(variable.value)


def _are_immutable(items: Iterable[object]) -> bool:
    """A quick test, for long lists of numbers, of names, or of (path, label) pairs."""
    kinds = set(map(type, items))
    if kinds == {tuple}:
        kinds = set(map(type, chain.from_iterable(cast(Iterable[tuple[object]], items))))
    return kinds <= _IMMUTABLE


def _read_only(array: Values) -> Values:
    view = array.view()
    view.flags.writeable = False
    return view


def _function_of(member: object) -> object:
    """Of a method, a property, or a static or class method."""
    function = getattr(member, "fget", None) or getattr(member, "__func__", member)
    return function if isinstance(function, FunctionType) else getattr(member, "__wrapped__", None)


@functools.lru_cache(1024)
def _is_users(module: str | None) -> bool:
    if module is None or module == "__main__":
        return True
    package = module.partition(".")[0]
    if package in ("tablab", "torch") or package in sys.stdlib_module_names:
        return False
    path = str(getattr(sys.modules.get(package), "__file__", ""))
    return not ("site-packages" in path or "dist-packages" in path)


@functools.lru_cache(1024)
def _global_names(code: CodeType) -> frozenset[str]:
    names = {each.argval for each in dis.get_instructions(code) if each.opname.endswith("_GLOBAL")}
    inner = [_global_names(each) for each in code.co_consts if isinstance(each, CodeType)]
    return frozenset(names.union(*inner))
