"""Edits Pyodide's WebAssembly so that Chromium keeps Python's main loop in optimised code.

V8 guesses the targets of indirect calls. On a wrong guess it moves the running frame to baseline
code for good, so a training loop that meets a new type stays slow to its end. It makes no such bet
in a function once 500 values are live at an inlined call. So the loop gets a prologue that calls an
empty function above that many constants, all of which optimises away.
"""

INTERPRETER = "_PyEval_EvalFrameDefault"
_EMPTY_FUNCTION = "PyEval_InitThreads"
_LIVE_VALUES = 510
_HEADER_BYTES = 8
_IMPORTS, _EXPORTS, _CODE = 2, 7, 10
_FUNCTION, _TABLE, _MEMORY = range(3)
_PUSH_ZERO, _CALL, _DROP = b"\x41\x00", b"\x10", b"\x1a"


class _Reader:
    def __init__(self, data: bytes, position: int = 0) -> None:
        self.data = data
        self.position = position

    def number(self) -> int:
        value = shift = 0
        while True:
            byte = self.data[self.position]
            self.position += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    def sized(self) -> bytes:
        size = self.number()
        self.position += size
        return self.data[self.position - size : self.position]


def patched(module: bytes) -> bytes:
    sections = _sections(module)
    contents = dict(sections)
    functions = exported_functions(module)
    code = _Reader(contents[_CODE])
    bodies = [code.sized() for _ in range(code.number())]
    place = functions[INTERPRETER] - _count_imported_functions(contents[_IMPORTS])
    call = _CALL + _encode(functions[_EMPTY_FUNCTION])
    prologue = _PUSH_ZERO * _LIVE_VALUES + call + _DROP * _LIVE_VALUES
    bodies[place] = _with_prologue(bodies[place], prologue)
    new_code = _encode(len(bodies)) + b"".join(map(_with_size, bodies))
    return module[:_HEADER_BYTES] + b"".join(
        _encode(kind) + _with_size(new_code if kind == _CODE else data) for kind, data in sections
    )


def exported_functions(module: bytes) -> dict[str, int]:
    reader = _Reader(dict(_sections(module))[_EXPORTS])
    exports = [(reader.sized(), reader.number(), reader.number()) for _ in range(reader.number())]
    return {name.decode(): index for name, kind, index in exports if kind == _FUNCTION}


def _sections(module: bytes) -> list[tuple[int, bytes]]:
    reader, sections = _Reader(module, _HEADER_BYTES), []
    while reader.position < len(module):
        sections.append((reader.number(), reader.sized()))
    return sections


def _count_imported_functions(section: bytes) -> int:
    reader, count = _Reader(section), 0
    for _ in range(reader.number()):
        _module, _name, kind = reader.sized(), reader.sized(), reader.number()
        count += kind == _FUNCTION
        if kind == _TABLE:
            reader.number()
        first = reader.number()
        if kind != _FUNCTION:
            reader.number()
        has_maximum = kind in (_TABLE, _MEMORY) and first & 1
        if has_maximum:
            reader.number()
    return count


def _with_prologue(body: bytes, prologue: bytes) -> bytes:
    reader = _Reader(body)
    # Each group of locals is a count and a type.
    for _ in range(2 * reader.number()):
        reader.number()
    return body[: reader.position] + prologue + body[reader.position :]


def _with_size(data: bytes) -> bytes:
    return _encode(len(data)) + data


def _encode(number: int) -> bytes:
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _encode(number >> 7)
    )
