"""Changes Pyodide's WebAssembly in five ways.

Deep recursion. Python guards the stack that C keeps in linear memory, but the browser's own stack
ends long before that one, and its overflow ends the kernel. Nothing can measure it while Python
runs on a switched stack, so each of Python's checks adds up an estimate: see interpreter.wat.
When that nears a stack's size, the next frame runs on a new stack.

Hashes. Those of bytes and strings are FNV's, four bytes at a time, whose low bits hardly vary.

Threads. A lock that has to wait calls the kernel, which gives another thread its turn. A lock that
is free costs what it did: see threads.wat.

Files. A read to the end of a file that no `bytes` can hold fails at its start. `munmap` tells maps
of one address apart by their lengths, since those of a file share memory: see files.wat.

Optimised code. V8 guesses the targets of indirect calls. On a wrong guess it moves the running
frame to baseline code for good, so a training loop that meets a new type stays slow to its end. It
makes no such bet in a function once 500 values are live at an inlined call. So the main loop gets a
prologue that calls an empty function above that many constants, all of which optimises away.
"""

from pathlib import Path

import wasm_patch
from wasm_patch import Edit

SOURCES = [Path(__file__).with_name(f"{name}.wat") for name in ("interpreter", "threads", "files")]

# These numbers hold for the Pyodide that web/package.json pins.
_FUNCTIONS = {
    "get_f_back": 1803,
    "module_getattro": 2394,
    "tuple_hash": 2780,
    "fnv": 4708,
    "scan_json": 6087,
    "save_pickle": 6143,
    "readall": 9098,
    "syscall_munmap": 13473,
    "find_mapping": 13474,
}
# These recurse, but take no linear stack, by which levels are told apart. Each has its number, and
# its count of parameters.
_FRAMELESS = {
    "ast2obj_stmt": (3629, 2),
    "ast2obj_expr": (3632, 2),
    "ast2obj_pattern": (3662, 2),
    "astfold_stmt": (3704, 3),
    "astfold_expr": (3705, 3),
    "astfold_pattern": (3710, 3),
}
_MOVE_STACK = "(global.set $__stack_pointer (i32.add (global.get $__stack_pointer) (i32.const {})))"
_WITH_A_FRAME = f"{_MOVE_STACK.format(-16)} {{}} {_MOVE_STACK.format(16)}"
# The `tp_iternext` of each iterator in builtins and itertools that takes its items from another.
_ITERATORS = (
    *(1462, 3723, 3726, 3730, 9309, 9312, 9315, 9323, 9332),
    *(9335, 9337, 9341, 9346, 9350, 9364, 9366, 9370, 9378),
)
_NEST = "(global.set $iterating_depth (i32.add (global.get $iterating_depth) (i32.const {})))"
_AS_A_LEVEL = f"""{_NEST.format(1)}
    (if (result i32) (i32.and (global.get $iterating_depth) (i32.const 15))
      (then {{}})
      (else (call $guarded_next (local.get 0))))
    {_NEST.format(-1)}"""
# The address of "unbounded read returned more bytes than a Python bytes object can hold".
_TOO_LONG = "i32.const 218925"
_READ_STACK_LIMIT = "i32.load offset=712"
_LIVE_VALUES = 510
_PROLOGUE = "i32.const 0 " * _LIVE_VALUES + "call $PyEval_InitThreads" + " drop" * _LIVE_VALUES
# The main loop's arguments are the thread, the frame, and whether an error is thrown into it.
_MOVE_IF_FULL = """
    (block $stays
      (br_if $stays (i32.eqz (global.get $moving_point)))
      (br_if $stays (i32.le_u (i32.load offset=4 (global.get $innermost))
        (i32.add (global.get $stack_start) (global.get $moving_point))))
      (br_if $stays (local.get 2))
      (br_if $stays (i32.eqz (call $is_stack_full)))
      (return (call $move_frame (local.get 1) (i32.const 0))))
"""


def _count(function: str | None, cost: int, own_frame: int, times: int) -> Edit:
    """`cost` is the most that a level through here was seen to take of the browser's stack, in
    bytes. `own_frame` is what the function takes of the linear stack, or 1 if that is little."""
    counted = f"i32.const {cost} i32.const {own_frame} call $stack_limit"
    return Edit(function, _READ_STACK_LIMIT, counted, times)


_EDITS = (
    Edit("_PyEval_EvalFrameDefault", "", _MOVE_IF_FULL + _PROLOGUE),
    # `np.int_` comes from a module's `__getattr__`, before which Python made an error to drop.
    Edit(
        "module_getattro",
        "local.get 2 call $_PyObject_GenericGetAttrWithDict",
        "i32.const 1 call $_PyObject_GenericGetAttrWithDict",
    ),
    Edit(
        "module_getattro",
        "call $PyErr_ExceptionMatches",
        "call $PyErr_ExceptionMatches call $PyErr_Occurred i32.eqz i32.or",
        2,
    ),
    # Only where the buffer has to grow, so that a file of known size costs what it did.
    Edit(
        "readall",
        "local.tee 1 i32.const 0 i32.le_s",
        "local.tee 1 i32.const 0 i32.le_s "
        "(call $is_rest_too_long (i32.load (local.get 4)) (local.get 0)) i32.or",
    ),
    Edit("readall", _TOO_LONG, f"drop (i32.load (global.get $PyExc_MemoryError)) {_TOO_LONG}"),
    Edit("syscall_munmap", "call $find_mapping", "local.get 1 call $find_map_of_length"),
    Edit("_Py_Dealloc", _READ_STACK_LIMIT, "drop call $limit_for_freeing"),
    _count("_PyEval_EvalFrameDefault", 1240, 336, 4),
    _count("_PyObject_MakeTpCall", 540, 1, 1),
    _count("scan_json", 280, 1, 2),
    _count("save_pickle", 280, 128, 5),
    _count(None, 420, 1, 70),
)


def patched(module: bytes) -> bytes:
    names, wrappers = wasm_patch.wrappers(_FRAMELESS, _WITH_A_FRAME)
    nexts, counters = wasm_patch.wrappers({f"next_{n}": (n, 1) for n in _ITERATORS}, _AS_A_LEVEL)
    source = "".join(path.read_text(encoding="utf-8") for path in SOURCES) + wrappers + counters
    return wasm_patch.patched(module, _FUNCTIONS | names | nexts, source, _EDITS)
