"""Arguments and results as plain NumPy data, so that no real tensor reaches our side.

Every function takes the library (real PyTorch or ours) as an argument and treats both alike.
"""

import numbers
from dataclasses import dataclass, field

import numpy as np

# (rtol, atol): the defaults of torch.testing.assert_close. Every other dtype must match exactly.
TOLERANCES = {
    "float16": (1e-3, 1e-5),
    "bfloat16": (1.6e-2, 1e-5),
    "float32": (1.3e-6, 1e-5),
    "float64": (1e-7, 1e-7),
    "complex64": (1.3e-6, 1e-5),
    "complex128": (1e-7, 1e-7),
}
_WIDER = {
    "float16": "float64",
    "bfloat16": "float64",
    "float32": "float64",
    "complex64": "complex128",
}


class Mismatch(AssertionError):
    """Our result differs from PyTorch's."""


@dataclass(eq=False)
class PackedTensor:
    storage: np.ndarray
    dtype: str
    shape: tuple
    strides: tuple
    offset: int
    requires_grad: bool


@dataclass(frozen=True)
class Named:
    """Something that both libraries have under one dotted name, such as a dtype."""

    path: str


@dataclass
class Constructed:
    """An instance of a class that both libraries have."""

    path: str
    arguments: dict = field(default_factory=dict)


class TargetDevice:
    """Stands for the device under test."""


@dataclass
class Observed:
    """One tensor that a call produced."""

    values: np.ndarray
    dtype: str
    device: str
    requires_grad: bool


def look_up(library, path):
    for part in path.split("."):
        library = getattr(library, part)
    return library


def short_name(constant):
    return str(constant).removeprefix("torch.")


def to_numpy(tensor):
    tensor = tensor.detach().cpu().clone()  # The copy turns PyTorch's lazy zeros into real ones.
    if tensor.is_complex():
        tensor = tensor.resolve_conj()
    if short_name(tensor.dtype) == "bfloat16":
        tensor = tensor.float()
    return np.array(tensor.numpy())


def sparse_parts(tensor):
    """The arguments that make this sparse tensor. Gradients are those of its values."""
    names = ("indices",) if tensor.is_sparse else ("crow_indices", "col_indices")
    parts = {name: getattr(tensor, name)() for name in (*names, "values")}
    return {**parts, "size": tuple(tensor.shape)}


def pack(real, value, seen=None):
    """Turn real PyTorch's arguments into plain data. Strides and repeated tensors are kept."""
    seen = {} if seen is None else seen
    if isinstance(value, real.Tensor) and value.layout != real.strided:
        parts = sparse_parts(value.detach())
        parts["values"].requires_grad_(value.requires_grad)
        return Constructed(f"{short_name(value.layout)}_tensor", pack(real, parts))
    if isinstance(value, real.Tensor):
        if id(value) not in seen:
            seen[id(value)] = _pack_tensor(real, value)
        return seen[id(value)]
    if isinstance(value, real.dtype | real.memory_format | real.layout):
        return Named(short_name(value))
    if isinstance(value, real.device) or (isinstance(value, str) and value == "cpu"):
        return TargetDevice()
    if isinstance(value, dict):
        return {key: pack(real, item, seen) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [pack(real, item, seen) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if type(value).__module__.partition(".")[0] == "torch":
        settings = {
            key: item for key, item in _attributes(value) if key[0] != "_" and key != "training"
        }
        if isinstance(value, real.nn.PairwiseDistance):
            settings["p"] = settings.pop("norm")
        return Constructed(f"nn.{type(value).__name__}", pack(real, settings, seen))
    return value


def _attributes(instance):
    names = getattr(instance, "__dataclass_fields__", None) or vars(instance)
    return [(name, getattr(instance, name)) for name in names]


def _pack_tensor(real, tensor):
    plain = tensor.detach().resolve_conj().resolve_neg()
    length = plain.untyped_storage().nbytes() // plain.element_size()
    return PackedTensor(
        storage=to_numpy(plain.as_strided((length,), (1,), 0)),
        dtype=short_name(plain.dtype),
        shape=tuple(plain.shape),
        strides=plain.stride(),
        offset=plain.storage_offset(),
        requires_grad=tensor.requires_grad,
    )


def unpack(library, value, device="cpu", tensors=None, widen=False):
    """Build a library's own arguments. `tensors` collects the tensors that were made, in order.

    With `widen`, floating-point tensors and dtypes become double precision.
    """
    tensors = {} if tensors is None else tensors

    def build(item):
        if isinstance(item, PackedTensor):
            if item not in tensors:
                tensors[item] = _unpack_tensor(library, item, device, widen)
            return tensors[item]
        if isinstance(item, Named):
            return look_up(library, _WIDER.get(item.path, item.path) if widen else item.path)
        if isinstance(item, Constructed):
            return look_up(library, item.path)(**build(item.arguments))
        if isinstance(item, TargetDevice):
            return device
        if isinstance(item, dict):
            return {key: build(entry) for key, entry in item.items()}
        if isinstance(item, list | tuple):
            return type(item)(build(entry) for entry in item)
        return item

    return build(value)


def _unpack_tensor(library, packed, device, widen):
    dtype = getattr(library, _WIDER.get(packed.dtype, packed.dtype) if widen else packed.dtype)
    storage = library.from_numpy(packed.storage.copy()).to(dtype).to(device)
    tensor = storage.as_strided(packed.shape, packed.strides, packed.offset).detach()
    return tensor.requires_grad_() if packed.requires_grad else tensor


def leaves(value, label):
    """Each (label, leaf) of a nest of sequences and dicts."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, f"{label}[{key!r}]")
    elif isinstance(value, list | tuple):
        for position, item in enumerate(value):
            yield from leaves(item, f"{label}[{position}]")
    else:
        yield label, value


def observe(library, value, label="output"):
    """Read a nest of results into {label: Observed or Python scalar}."""
    found = {}
    for name, leaf in leaves(value, label):
        if isinstance(leaf, library.Tensor):
            dtype, device = short_name(leaf.dtype), leaf.device.type
            found[name] = Observed(to_numpy(leaf), dtype, device, leaf.requires_grad)
        elif leaf is None or isinstance(leaf, numbers.Number | str):
            found[name] = leaf
        else:
            raise Mismatch(f"{name} is a {type(leaf).__module__}.{type(leaf).__name__}")
    return found


def gradients(library, output, inputs):
    """The gradient, for each input, of a fixed random weighting of all differentiable outputs."""
    outputs = [
        leaf
        for _, leaf in leaves(output, "")
        if isinstance(leaf, library.Tensor) and leaf.requires_grad
    ]
    if not outputs or not inputs:
        return []
    weights = [_weights_like(library, leaf, seed) for seed, leaf in enumerate(outputs)]
    found = library.autograd.grad(outputs, inputs, weights, allow_unused=True)
    return [
        library.zeros_like(tensor) if gradient is None else gradient
        for tensor, gradient in zip(inputs, found, strict=True)
    ]


def _weights_like(library, tensor, seed):
    # Multiples of 1/64 are exact in every float type, so all precisions get the same weights.
    real, imaginary = np.random.default_rng(seed).integers(-64, 65, (2, *tensor.shape)) / 64
    values = np.array(real + 1j * imaginary if tensor.is_complex() else real)
    return library.from_numpy(values).to(tensor.dtype).to(tensor.device)


def assert_matches(actual, expected, *, tolerance=(0, 0), precise=None, compare_values=True):
    """Compare two results of `observe` in shape, dtype, requires_grad and values.

    `tolerance` is an (rtol, atol) that PyTorch grants this entry beyond its defaults. `precise`
    gives PyTorch's result in double precision: a number that is within tolerance of that is
    right, even where PyTorch's own rounding took it further away.
    """
    if actual.keys() != expected.keys():
        raise Mismatch(f"got {list(actual)}, expected {list(expected)}")
    for label, wanted in expected.items():
        got = actual[label]
        if not (isinstance(wanted, Observed) and isinstance(got, Observed)):
            both_nan = got != got and wanted != wanted
            if type(got) is not type(wanted) or not (got == wanted or both_nan):
                raise Mismatch(f"{label} is {got!r}, expected {wanted!r}")
            continue
        for what, ours, theirs in [
            ("shape", got.values.shape, wanted.values.shape),
            ("dtype", got.dtype, wanted.dtype),
            ("requires_grad", got.requires_grad, wanted.requires_grad),
        ]:
            if ours != theirs:
                raise Mismatch(f"{label} has {what} {ours}, expected {theirs}")
        if compare_values:
            _assert_values(label, got, wanted, tolerance, precise)


def _assert_values(label, got, wanted, tolerance, precise):
    if wanted.dtype in TOLERANCES:
        rtol, atol = map(max, TOLERANCES[wanted.dtype], tolerance)
        right = _close(got.values, wanted.values, rtol, atol)
        exact = (precise() or {}).get(label) if precise and not right.all() else None
        if isinstance(exact, Observed) and exact.values.shape == right.shape:
            right = right | _close(got.values, exact.values, rtol, atol)
    else:
        right = np.asarray(got.values == wanted.values)
    if not right.all():
        where = tuple(int(index) for index in np.argwhere(~right)[0])
        raise Mismatch(
            f"{label} differs in {np.count_nonzero(~right)} of {right.size} values; at {where} "
            f"it is {got.values[where]!s}, expected {wanted.values[where]!s}"
        )


def _close(got, wanted, rtol, atol):
    wide = np.result_type(got, wanted, np.float64)
    with np.errstate(all="ignore"):
        return np.asarray(np.isclose(got.astype(wide), wanted.astype(wide), rtol, atol, True))
