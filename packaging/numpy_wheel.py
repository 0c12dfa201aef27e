"""Gives NumPy's wasm32 wheel the 64-bit integers that it has everywhere else.

NumPy's default integer is as wide as a pointer, so sums and products here would wrap at 2**31.
It becomes int64, and so do indices and counts (`argsort`, `nonzero`, `bincount`), for the callers
that tablab/_kernel/integers.py chooses. Wider integers serve as indices for all.
The wheel is changed, and not wrapped at run time, so that a small call costs what it did.

`dot` is also sent to `matmul`, whose loops tablab replaces.
"""

from pathlib import Path

import numpy_random
from wasm_patch import Edit, patched, wrappers

SOURCES = [
    Path(__file__).with_name(f"{name}.wat")
    for name in (
        "wide_integers",
        "integer_callers",
        "index_arrays",
        "large_indices",
        "dot_as_matmul",
    )
]

# These numbers hold for the wheel that kernel-requirements.txt pins. The names are those of
# NumPy's C source.
_FUNCTIONS = {
    "PyArray_DescrFromType": 664,
    "Py_DecRef": 699,
    "discover_descriptor_from_pylong": 3572,
    "int_default_descriptor": 3573,
    "int_common_dtype": 3574,
    "default_malloc": 3591,
    "default_free": 3594,
    "bincount": 3731,
    "ravel_multi_index": 3736,
    "astype_anyint": 3737,
    "unravel_index": 3738,
    "PyArray_CastToType": 3772,
    "PyArray_NewFromDescr": 3872,
    "PyArray_FromAny": 3881,
    "PyArray_FromArray": 3883,
    "PyArray_ArangeObj": 3899,
    "_convert_from_any": 3987,
    "_convert_from_str": 3994,
    "PyArray_TakeFrom": 4261,
    "PyArray_PutTo": 4264,
    "PyArray_Choose": 4268,
    "partition_prep_kth_array": 4271,
    "prepare_index": 4327,
    "matrix_product": 4435,
    "where": 4468,
    "frombuffer": 4483,
    "_set_numpy_warn_if_no_mem_policy": 4503,
    "_multiarray_umath_exec": 4507,
    "ufunc_generic_vectorcall": 5664,
    "ufunc_generic_fastcall": 5667,
    "mark_pyscalar_operand": 5681,
    "PyUFunc_GenericReduction": 5689,
    "py_resolve_dtypes_generic": 5696,
    "reducelike_promote_and_resolve": 5699,
}
# Each has its number, and its count of C parameters.
_GIVING_INDICES = {
    "argmax": (4368, 4),
    "argmin": (4369, 4),
    "argpartition": (4370, 4),
    "argsort": (4371, 4),
    "nonzero": (4391, 2),
    "searchsorted": (4401, 4),
    "count_nonzero": (4464, 3),
    "lexsort": (4469, 4),
}
_DTYPE = "call $PyArray_DescrFromType"
_INDEX_DTYPE_CLASS = "global.get 270"
# The least width of a caller that gets int64: for `int` as a type, and for arrays of integers.
_AS_TYPE, _AS_VALUE = "(call $integer (i32.const 1))", "(call $integer (i32.const 2))"
_AS_INDICES = "i32.const 0x4000501 i32.const 0"
_READ_OPERAND = "i32.load offset=784" + " i32.const 0" * 5 + " call $PyArray_FromAny"


def _widen(function: str, instructions: str, integer: str) -> Edit:
    return Edit(function, instructions.format("i32.const 7"), instructions.format(integer))


_EDITS = (
    _widen("discover_descriptor_from_pylong", "{} local.set 0", _AS_VALUE),
    _widen("discover_descriptor_from_pylong", "{} i32.const 9", _AS_VALUE),
    _widen("PyArray_ArangeObj", "{} " + _DTYPE, _AS_VALUE),
    _widen("_convert_from_any", "{} " + _DTYPE, _AS_TYPE),
    # How a ufunc chooses its loop for a Python integer. It remembers that for all callers.
    _widen("int_default_descriptor", "{}", "i32.const 9"),
    _widen("py_resolve_dtypes_generic", "{} " + _DTYPE, "i32.const 9"),
    _widen("_multiarray_umath_exec", "i32.const 0 {} " + _DTYPE, "i32.const 9"),
    _widen("mark_pyscalar_operand", "{} i32.eq", "i32.const 9"),
    Edit(
        "int_common_dtype",
        f"{_INDEX_DTYPE_CLASS} i32.load local.tee 0",
        f"i32.const 9 {_DTYPE} i32.load offset=4 local.tee 0",
    ),
    Edit(
        "ufunc_generic_fastcall",
        "i32.store offset=2048 i32.const 7",
        f"i64.extend_i32_s i64.store offset=2048 {_AS_TYPE}",
    ),
    Edit(
        "reducelike_promote_and_resolve",
        f"{_INDEX_DTYPE_CLASS} local.get 12 i32.eqz",
        "(call $accumulator (local.get 12)) local.tee 8 local.get 8 br_if 0 drop "
        f"{_INDEX_DTYPE_CLASS} local.get 12 i32.eqz",
    ),
    Edit("ufunc_generic_fastcall", "call $PyArray_CastToType", "call $cast_operand"),
    # The ufunc, and from the stack the class of `dtype`, and `out`.
    Edit(
        "PyUFunc_GenericReduction",
        _READ_OPERAND,
        f"{_READ_OPERAND} local.get 0 local.get 5 i32.load offset=528 "
        "local.get 5 i32.load offset=272 call $reduced_operand",
    ),
    Edit(
        "partition_prep_kth_array",
        "i32.const 0 call $PyArray_CastToType",
        "call $places_to_partition",
    ),
    *(
        Edit(name, f"{_AS_INDICES} call $PyArray_FromAny", f"{_AS_INDICES} call $indices_from")
        for name in ("PyArray_TakeFrom", "PyArray_PutTo")
    ),
    # The shifts looked at only 32 bits of their count.
    Edit(None, "i64.const 0xffffffc0 i64.and", "i64.const -64 i64.and", 25),
)

_CALLERS_INDEX_TYPE = "np._index_type"
# No string is so long that the limit changes a slice of it.
_SLICE_WITHIN_32_BITS = """_slice(a, *(
        np.maximum(np.minimum(each, sys.maxsize, dtype=np.int64), -sys.maxsize)
        for each in (start, stop, step)
    ))"""
_PYTHON_EDITS = (
    ("_core/_type_aliases.py", '"int_": "intp"', '"int_": "int64"'),
    ("_core/_type_aliases.py", '"uint": "uintp"', '"uint": "uint64"'),
    ("_array_api_info.py", '"integral": dtype(intp)', '"integral": dtype(int)'),
    ("_array_api_info.py", '"indexing": dtype(intp)', '"indexing": dtype("intp")'),
    ("_core/numeric.py", "axis, dtype=np.intp", f"axis, dtype={_CALLERS_INDEX_TYPE}"),
    ("_core/strings.py", "_slice(a, start, stop, step)", _SLICE_WITHIN_32_BITS),
    ("lib/_arraysetops_impl.py", "mask.shape, dtype=np.intp", "mask.shape, dtype=perm.dtype"),
    ("lib/_arraysetops_impl.py", "([mask.size],)", "(np.intp([mask.size]),)"),
    ("lib/_histograms_impl.py", "np.int_: np.uint", "np.long: np.ulong"),
    ("lib/_histograms_impl.py", "np.dtype(np.intp)", f"np.dtype({_CALLERS_INDEX_TYPE})"),
    ("lib/_index_tricks_impl.py", "astype(_nx.intp)", f"astype({_CALLERS_INDEX_TYPE})"),
    ("ma/core.py", "self.size, dtype=np.intp", f"self.size, dtype={_CALLERS_INDEX_TYPE}"),
    ("ma/core.py", "items, dtype=np.intp", f"items, dtype={_CALLERS_INDEX_TYPE}"),
    ("ma/core.py", "axis=axis, dtype=np.intp", f"axis=axis, dtype={_CALLERS_INDEX_TYPE}"),
)


def apply(numpy: Path) -> None:
    """Edits the unpacked package."""
    (extension,) = numpy.glob("_core/_multiarray_umath.*.so")
    names, source = wrappers(_GIVING_INDICES, "(call $for_caller {})")
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCES) + source
    extension.write_bytes(patched(extension.read_bytes(), _FUNCTIONS | names, source, _EDITS))
    numpy_random.apply(numpy / "random")
    for name, old, new in _PYTHON_EDITS:
        text = (numpy / name).read_bytes()
        if text.count(old.encode()) != 1:
            raise SystemExit(f"numpy/{name} has changed: it should have one `{old}`")
        (numpy / name).write_bytes(text.replace(old.encode(), new.encode()))
