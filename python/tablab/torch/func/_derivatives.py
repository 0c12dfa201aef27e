"""Derivatives of functions, on top of autograd and forward mode."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakSet

import tablab.torch as torch
from tablab.torch._batched import keep_samples_apart, physical
from tablab.torch._graph import Leaf, Node, edge_of, next_number
from tablab.torch._tensor import Tensor
from tablab.torch.autograd import _tangents
from tablab.torch.autograd._backward import ancestry
from tablab.torch.autograd.forward_ad import dual_level, make_dual, unpack_dual
from tablab.torch.func._products import batched_rows, pull_back, push_forward, unit_vectors
from tablab.torch.func._vmap import vmap
from tablab.torch.utils._pytree import (
    arranged_like,
    tree_flatten,
    tree_leaves,
    tree_map,
    tree_map_only,
)

_Argnums = int | tuple[int, ...]
_Function = Callable[..., Any]
# The leaves that transforms have made. Nothing outside can differentiate by an inner one's.
_stand_ins: WeakSet[Node] = WeakSet()


def _positions(argnums: _Argnums, args: Sequence[Any]) -> list[int]:
    numbers = (argnums,) if isinstance(argnums, int) else argnums
    if not (isinstance(numbers, (tuple, list)) and numbers):
        raise RuntimeError(f"argnums must be an int or a tuple of some, got {argnums!r}")
    if not all(-len(args) <= number < len(args) for number in numbers):
        raise RuntimeError(f"Got argnums={argnums}, but only {len(args)} positional inputs")
    if len(set(positions := [number % len(args) for number in numbers])) < len(positions):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")
    return positions


def _require_real(name: str, inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> None:
    """One number cannot hold both derivatives of a complex function, by z and its conjugate."""
    for what, tensors in (("inputs", inputs), ("outputs", outputs)):
        if any(each.is_complex() for each in tensors):
            raise RuntimeError(f"{name}: Expected all {what} to be real. Use view_as_real.")


def _with_aux(output: Any) -> tuple[Any, Any]:
    if not (isinstance(output, tuple) and len(output) == 2):
        raise RuntimeError("output of function f should be (output, aux) if has_aux is True")
    return output


def _outputs(output: Any) -> list[Tensor]:
    outputs = tree_leaves(output)
    if not (outputs and all(isinstance(each, Tensor) for each in outputs)):
        raise RuntimeError("Expected f(*args) to return only Tensors; use has_aux for the rest")
    return outputs


class _Trace:
    """One call of a function, on stand-ins for the arguments that we differentiate by."""

    def __init__(
        self, func: _Function, args: Sequence[Any], kwargs: Any, argnums: _Argnums, has_aux: bool
    ) -> None:
        numbers, arguments = _positions(argnums, args), list(args)
        self._is_recording = torch.is_grad_enabled()
        self._start = next_number()
        keep_samples_apart()
        with torch.enable_grad():
            for number in numbers:
                arguments[number] = tree_map(self._stand_in, arguments[number])
            self.output, self.aux = func(*arguments, **kwargs), None
        if has_aux:
            self.output, self.aux = _with_aux(self.output)
        chosen = tuple(arguments[number] for number in numbers)
        self.arguments = chosen[0] if isinstance(argnums, int) else chosen
        self.inputs, self.outputs = tree_leaves(self.arguments), _outputs(self.output)
        self.is_nested = self.reaches_outside(self.outputs)

    def _stand_in(self, value: Any) -> Tensor:
        if not isinstance(value, Tensor):
            raise ValueError(f"Can only differentiate with respect to Tensors, got {type(value)}")
        if value.requires_grad and self._is_recording:
            return value.view(value.shape)
        made = _tangents.dual_alias(value, keeps_history=False)
        leaf = physical(made).requires_grad_()
        assert leaf._edge is not None
        _stand_ins.add(leaf._edge[0])
        return made

    def reaches_outside(self, tensors: Sequence[Tensor]) -> bool:
        """Whether an enclosing transform, or plain autograd, may differentiate these."""
        if not self._is_recording:
            return False
        pending = [edge[0] for edge in map(edge_of, _tangents.with_tangents(tensors)) if edge]
        seen: set[Node] = set()
        while pending:
            if (node := pending.pop()) not in seen:
                if node.number < self._start or (node.__class__ is Leaf and node not in _stand_ins):
                    return True
                seen.add(node)
                pending += [edge[0] for edge in node.edges if edge]
        return False

    def drop_hooks(self) -> None:
        """Those that the function put on tensors are for this derivative, and no outer one."""
        roots = [edge[0] for edge in map(edge_of, map(physical, self.outputs)) if edge]
        for node in ancestry(roots, self._start) if self.is_nested else ():
            if node.hooks is not None and node.number > self._start:
                node.hooks.on_tensor.clear()

    def release(self, tree: Any) -> Any:
        """Cut loose the tensors that depend on nothing but the stand-ins."""

        def release_one(value: Any) -> Any:
            is_loose = isinstance(value, Tensor) and not self.reaches_outside([value])
            return _tangents.dual_alias(value, keeps_history=False) if is_loose else value

        return tree_map(release_one, tree)

    def with_aux(self, has_aux: bool, *results: Any) -> Any:
        if has_aux:
            return (*results, self.release(self.aux))
        return results if len(results) > 1 else results[0]


def grad_and_value(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    """The function that gives the gradient of the scalar `func`, and its value."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        trace = _Trace(func, args, kwargs, argnums, has_aux)
        if not isinstance(trace.output, Tensor) or trace.output.ndim:
            raise RuntimeError(
                "grad_and_value(f)(*args): Expected f(*args) to return a scalar Tensor. Maybe you "
                "wanted to use the vjp or jacrev APIs instead?"
            )
        _require_real("grad", (), trace.outputs)
        seed = [torch.ones_like(trace.output)]
        found = pull_back(trace.outputs, trace.inputs, seed, trace.is_nested)
        trace.drop_hooks()
        value = trace.output if trace.is_nested else _tangents.dual_alias(trace.output, False)
        return arranged_like(trace.arguments, found), trace.with_aux(has_aux, value)

    return differentiated


def grad(func: _Function, argnums: _Argnums = 0, has_aux: bool = False) -> _Function:
    """The function that gives the gradient of the scalar `func`."""
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def differentiated(*args: Any, **kwargs: Any) -> Any:
        gradient, value = both(*args, **kwargs)
        return (gradient, value[1]) if has_aux else gradient

    return differentiated


def _vectors_for(name: str, tree: Any, model: Any) -> list[Tensor]:
    """The leaves of `tree`, in the order of those of `model` that they go with."""
    tensors, spec = tree_flatten(model)
    try:
        vectors = spec.flatten_up_to(tree)
    except ValueError as error:
        raise RuntimeError(f"Expected {name} of the same structure, but {error}") from None
    if not all(isinstance(each, Tensor) for each in (*tensors, *vectors)):
        raise RuntimeError(f"Expected the {name}, and what they go with, to only contain Tensors")
    if [each.shape for each in vectors] != [each.shape for each in tensors]:
        raise RuntimeError(f"Expected {name} of shapes {[list(each.shape) for each in tensors]}")
    return vectors


def vjp(func: _Function, *primals: Any, has_aux: bool = False) -> Any:
    """`func(*primals)`, and a function that multiplies cotangents by its Jacobian."""
    trace = _Trace(func, primals, {}, tuple(range(len(primals))), has_aux)

    def product(
        cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        vectors = _vectors_for("cotangents", cotangents, trace.output)
        if create_graph is None:
            is_needed = trace.is_nested or trace.reaches_outside(vectors)
            create_graph = is_needed and torch.is_grad_enabled()
        found = pull_back(trace.outputs, trace.inputs, vectors, create_graph)
        return arranged_like(trace.arguments, found)

    return trace.with_aux(has_aux, trace.release(trace.output), product)


def jvp(
    func: _Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> Any:
    """`func(*primals)`, and its derivative in the direction of `tangents`, by forward mode."""
    if not isinstance(primals, tuple):
        raise RuntimeError("jvp(f, primals, tangents): Expected primals to be a tuple.")
    inputs, vectors = tree_leaves(primals), _vectors_for("tangents", tangents, primals)
    with dual_level():
        output = func(*arranged_like(primals, map(make_dual, inputs, vectors)))
        output, aux = _with_aux(output) if has_aux else (output, None)
        pairs = [unpack_dual(each) for each in _outputs(output)]
        aux = tree_map_only(Tensor, lambda each: unpack_dual(each).primal, aux)
    if strict and any(tangent is None for _, tangent in pairs):
        raise RuntimeError(
            "jvp(f, primals, tangents, strict=True): an output is independent of them"
        )
    values = arranged_like(output, [value for value, _ in pairs])
    slopes = [torch.zeros_like(x) if slope is None else slope for x, slope in pairs]
    return (values, arranged_like(output, slopes), aux)[: 2 + has_aux]


def jacrev(
    func: _Function, argnums: _Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> _Function:
    """The function that gives the Jacobian of `func`, from one batched backward pass."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any) -> Any:
        trace = _Trace(func, args, {}, argnums, has_aux)
        _require_real("jacrev", trace.inputs, trace.outputs)
        blocks = batched_rows(trace.outputs, trace.inputs, trace.is_nested, chunk_size)
        trace.drop_hooks()
        rows = (arranged_like(trace.arguments, row) for row in blocks)
        return trace.with_aux(has_aux, arranged_like(trace.output, rows))

    return differentiated


def jacfwd(
    func: _Function, argnums: _Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> _Function:
    """The function that gives the Jacobian of `func`, from one batched forward pass."""

    @functools.wraps(func, updated=())
    def differentiated(*args: Any) -> Any:
        inputs = tree_leaves([args[number] for number in _positions(argnums, args)])
        found = forward_jacobian(func, args, argnums, has_aux, randomness)
        _require_real("jacfwd", inputs, tree_leaves(found[0] if has_aux else found))
        return found

    return differentiated


def forward_jacobian(
    func: _Function,
    args: Sequence[Any],
    argnums: _Argnums,
    has_aux: bool = False,
    randomness: str = "error",
) -> Any:
    numbers = _positions(argnums, args)
    chosen = tuple(args[number] for number in numbers)
    inputs = tree_leaves(chosen)

    def of_chosen(*values: Any) -> Any:
        given = dict(zip(numbers, values, strict=True))
        result = func(*[given.get(number, each) for number, each in enumerate(args)])
        return result if has_aux else (result, ())

    def column(*units: Tensor) -> Any:
        return jvp(of_chosen, chosen, arranged_like(chosen, units), has_aux=True)[1:]

    stacks, aux = vmap(column, randomness=randomness)(*unit_vectors(inputs))
    template = chosen[0] if isinstance(argnums, int) else chosen

    def row(stack: Tensor) -> Any:
        parts = stack.movedim(0, -1).split([each.numel() for each in inputs], -1)
        pairs = zip(parts, inputs, strict=True)
        return arranged_like(template, [a.reshape((*stack.shape[1:], *b.shape)) for a, b in pairs])

    blocks = tree_map(row, stacks)
    return (blocks, tree_map(lambda each: each[0], aux)) if has_aux else blocks


def hessian(func: _Function, argnums: _Argnums = 0) -> _Function:
    """The function that gives the second derivatives of `func`."""
    return jacfwd(jacrev(func, argnums), argnums)


def functionalize(func: _Function, *, remove: str = "mutations") -> _Function:
    """The same function. PyTorch's rewrites its in-place ops for compilers, with equal results."""
    return func


def debug_unwrap(tensor: Tensor, *, recurse: bool = True) -> Tensor:
    """What a tensor under `vmap` holds, with the batches as its first dimensions."""
    return physical(tensor) if recurse else getattr(tensor, "rows", tensor)


def linearize(func: _Function, *primals: Any) -> tuple[Any, _Function]:
    """`func(*primals)`, and a function that multiplies its Jacobian by tangents."""
    trace = _Trace(func, primals, {}, tuple(range(len(primals))), has_aux=False)
    product = push_forward(trace.outputs, trace.inputs, trace.is_nested)

    def linear(*tangents: Any) -> Any:
        found = product(_vectors_for("tangents", tangents, trace.arguments))
        return arranged_like(trace.output, found)

    return trace.release(trace.output), linear
