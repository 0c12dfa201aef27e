"""Derivatives of functions, on top of autograd. Forward mode is reverse mode applied twice."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.autograd._products import jacobian_blocks, pull_back, push_forward
from tablab.torch.utils._pytree import arranged_like, tree_leaves, tree_map

_Argnums = int | tuple[int, ...]
_Function = Callable[..., Any]


class _Trace:
    """One call of a function, on stand-ins for the arguments that we differentiate by."""

    def __init__(
        self, func: _Function, args: Sequence[Any], kwargs: Any, argnums: _Argnums, has_aux: bool
    ) -> None:
        numbers = (argnums,) if isinstance(argnums, int) else argnums
        if not all(-len(args) <= number < len(args) for number in numbers):
            raise RuntimeError(f"Got argnums={argnums}, but only {len(args)} positional inputs")
        arguments = list(args)
        self._is_recording = torch.is_grad_enabled()
        self._own_leaves: list[Tensor] = []
        with torch.enable_grad():
            for number in numbers:
                arguments[number] = tree_map(self._stand_in, arguments[number])
            self.output, self.aux = func(*arguments, **kwargs), None
        if has_aux:
            if not (isinstance(self.output, tuple) and len(self.output) == 2):
                raise RuntimeError(
                    "output of function f should be (output, aux) if has_aux is True"
                )
            self.output, self.aux = self.output
        chosen = tuple(arguments[number] for number in numbers)
        self.arguments = chosen[0] if isinstance(argnums, int) else chosen
        self.inputs, self.outputs = tree_leaves(self.arguments), tree_leaves(self.output)
        if not all(isinstance(each, Tensor) for each in self.outputs):
            raise RuntimeError("Expected f(*args) to return only Tensors; use has_aux for the rest")
        self.is_nested = self.reaches_outside(self.outputs)

    def _stand_in(self, value: Any) -> Tensor:
        if not isinstance(value, Tensor):
            raise ValueError(f"Can only differentiate with respect to Tensors, got {type(value)}")
        if value.requires_grad and self._is_recording:
            return value.view(value.shape)
        self._own_leaves.append(value.detach().requires_grad_())
        return self._own_leaves[-1]

    def reaches_outside(self, tensors: Sequence[Tensor]) -> bool:
        """Whether an enclosing transform, or plain autograd, may differentiate these."""
        if not self._is_recording:
            return False
        own = {id(leaf) for leaf in self._own_leaves}
        if any(each.requires_grad and each.is_leaf and id(each) not in own for each in tensors):
            return True
        pending = [each.grad_fn for each in tensors if each.grad_fn is not None]
        seen = set(pending)
        while pending:
            node = pending.pop()
            if hasattr(node, "variable") and id(node.variable) not in own:
                return True
            parents = {parent for parent, _ in node.next_functions if parent is not None} - seen
            seen |= parents
            pending += parents
        return False

    def release(self, tree: Any) -> Any:
        """Cut loose the tensors that depend on nothing but the stand-ins."""

        def release_one(value: Any) -> Any:
            is_loose = isinstance(value, Tensor) and not self.reaches_outside([value])
            return value.detach() if is_loose else value

        return tree_map(release_one, tree)

    def with_aux(self, has_aux: bool, *results: Any) -> Any:
        if has_aux:
            return (*results, self.release(self.aux))
        return results if len(results) > 1 else results[0]


def grad_and_value(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        trace = _Trace(func, args, kwargs, argnums, has_aux)
        if not isinstance(trace.output, Tensor) or trace.output.ndim:
            raise RuntimeError(
                "grad_and_value(f)(*args): Expected f(*args) to return a scalar Tensor. Maybe you "
                "wanted to use the vjp or jacrev APIs instead?"
            )
        seed = [torch.ones_like(trace.output)]
        found = pull_back(trace.outputs, trace.inputs, seed, trace.is_nested)
        value = trace.output if trace.is_nested else trace.output.detach()
        return arranged_like(trace.arguments, found), trace.with_aux(has_aux, value)

    return differentiated


def grad(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        gradient, value = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def _vectors_for(name: str, tree: Any, tensors: Sequence[Tensor]) -> list[Tensor]:
    vectors = tree_leaves(tree)
    if [each.shape for each in vectors] != [each.shape for each in tensors]:
        raise RuntimeError(f"Expected {name} of shapes {[list(each.shape) for each in tensors]}")
    return vectors


def vjp(func: _Function, *primals: Any, has_aux: bool = False) -> Any:
    trace = _Trace(func, primals, {}, tuple(range(len(primals))), has_aux)

    def product(
        cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        vectors = _vectors_for("cotangents", cotangents, trace.outputs)
        if create_graph is None:
            is_needed = trace.is_nested or any(each.requires_grad for each in vectors)
            create_graph = is_needed and torch.is_grad_enabled()
        found = pull_back(trace.outputs, trace.inputs, vectors, create_graph)
        return arranged_like(trace.arguments, found)

    return trace.with_aux(has_aux, trace.release(trace.output), product)


def jvp(func: _Function, primals: Any, tangents: Any, *, has_aux: bool = False) -> Any:
    if not isinstance(primals, tuple):
        raise RuntimeError("jvp(f, primals, tangents): Expected primals to be a tuple.")
    trace = _Trace(func, primals, {}, tuple(range(len(primals))), has_aux)
    vectors = _vectors_for("tangents", tangents, trace.inputs)
    is_needed = trace.is_nested or trace.reaches_outside(vectors)
    found = push_forward(trace.outputs, trace.inputs, is_needed)(vectors)
    return trace.with_aux(has_aux, trace.release(trace.output), arranged_like(trace.output, found))


def _jacobian(func: _Function, argnums: _Argnums, has_aux: bool, forward: bool) -> _Function:
    @functools.wraps(func, updated=())
    def differentiated(*args: Any) -> Any:
        trace = _Trace(func, args, {}, argnums, has_aux)
        blocks = jacobian_blocks(trace.outputs, trace.inputs, trace.is_nested, forward)
        rows = (arranged_like(trace.arguments, row) for row in blocks)
        return trace.with_aux(has_aux, arranged_like(trace.output, rows))

    return differentiated


def jacrev(
    func: _Function, argnums: _Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> _Function:
    return _jacobian(func, argnums, has_aux, forward=False)


def jacfwd(
    func: _Function, argnums: _Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> _Function:
    if randomness == "different":
        raise NotImplementedError(
            "jacfwd calls the function once: randomness cannot be 'different'"
        )
    return _jacobian(func, argnums, has_aux, forward=True)


def hessian(func: _Function, argnums: _Argnums = 0) -> _Function:
    return jacrev(jacrev(func, argnums), argnums)


def linearize(func: _Function, *primals: Any) -> tuple[Any, _Function]:
    trace = _Trace(func, primals, {}, tuple(range(len(primals))), has_aux=False)
    product = push_forward(trace.outputs, trace.inputs, trace.is_nested)

    def linear(*tangents: Any) -> Any:
        found = product(_vectors_for("tangents", tangents, trace.inputs))
        return arranged_like(trace.output, found)

    return trace.release(trace.output), linear
