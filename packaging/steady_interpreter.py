"""Edits Pyodide's WebAssembly so that Chromium keeps Python's main loop in optimised code.

V8 guesses the targets of indirect calls. On a wrong guess it moves the running frame to baseline
code for good, so a training loop that meets a new type stays slow to its end. It makes no such bet
in a function once 500 values are live at an inlined call. So the loop gets a prologue that calls an
empty function above that many constants, all of which optimises away.
"""

import wasm_patch

INTERPRETER = "_PyEval_EvalFrameDefault"
_LIVE_VALUES = 510


def patched(module: bytes) -> bytes:
    prologue = "i32.const 0 " * _LIVE_VALUES + "call $PyEval_InitThreads" + " drop" * _LIVE_VALUES
    return wasm_patch.patched(module, {}, "", [wasm_patch.Edit(INTERPRETER, "", prologue)])
