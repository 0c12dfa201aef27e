"""Keeps the values inside a model from leaving float32's range unseen.

In metres `r**3` overflows, and a force that is divided by it becomes zero. So ordinary code is
`Watched`, and a run that trips the watch is repeated with `Wide` code.
"""

from __future__ import annotations

import math

from tablab.sim._device.lowering import Block, Loader, Scalar, Stored, text

_GROWS = ("multiply", "scale", "divide", "power")
_PASSES_ON = ("add", "subtract", "negative", "absolute", "sqrt", "maximum", "where")
# The functions of shaders/sim/wide.wgsl, with wide results and with plain ones.
_WIDE = frozenset(
    {"add", "subtract", "multiply", "scale", "divide", "negative", "absolute", "sqrt", "exp"}
    | {"power", "hypot", "maximum", "minimum"}
)
_FROM_WIDE = frozenset(
    {"less", "less_equal", "equal", "not_equal", "log", "sign", "isfinite", "arctan2"}
)


class Watched(Block):
    """Its results are NaN if a product that something is divided by has left the range."""

    def __init__(self, load: Loader, stored: Stored | None = None) -> None:
        super().__init__(load, stored)
        self._products: set[Scalar] = set()
        self.alarm: str | None = None

    def _result(self, value: Scalar) -> str:
        if self.alarm is None:
            return text(value)
        return self.bind(f"select({text(value)}, f32_nan(), {self.alarm})")

    def _emit(self, op: str, *operands: Scalar) -> Scalar:
        divisor = operands[op == "divide"]
        if op in ("divide", "power") and divisor in self._products:
            test = f"is_extreme({divisor})"
            self.alarm = self.bind(f"{self.alarm} | {test}" if self.alarm else test)
        result = super()._emit(op, *operands)
        if op in _GROWS or (op in _PASSES_ON and self._products.intersection(operands)):
            self._products.add(result)
        return result

    def _choose(self, test: str, chosen: Scalar, otherwise: Scalar) -> Scalar:
        result = super()._choose(test, chosen, otherwise)
        if self._products.intersection((chosen, otherwise)):
            self._products.add(result)
        return result


class Wide(Block):
    """Products and their sums carry an exponent of their own, at several times the cost."""

    def __init__(self, load: Loader, stored: Stored | None = None) -> None:
        super().__init__(load, stored)
        self._wide: set[Scalar] = set()

    def bind(self, expression: str) -> str:
        name = super().bind(expression)
        if expression.startswith(("wide_", "vec2(")):
            self._wide.add(name)
        return name

    def _result(self, value: Scalar) -> str:
        return self.bind(f"narrow_or_nan({value})") if value in self._wide else text(value)

    def _emit(self, op: str, *operands: Scalar) -> Scalar:
        is_wide = bool(self._wide.intersection(operands))
        if op == "where":
            return self._choose(f"{self._narrow(operands[0])} != 0.0", *operands[1:])
        if op == "positive":
            return operands[0]
        if op in _WIDE or (op in _FROM_WIDE and is_wide):
            prefix = "wide" if op in _WIDE else "narrow"
            return self.bind(f"{prefix}_{op}({', '.join(map(self._widen, operands))})")
        return super()._emit(op, *map(self._narrow, operands))

    def _choose(self, test: str, chosen: Scalar, otherwise: Scalar) -> Scalar:
        if not self._wide.intersection((chosen, otherwise)):
            return super()._choose(test, chosen, otherwise)
        return self.bind(f"vec2(select({self._widen(otherwise)}, {self._widen(chosen)}, {test}))")

    def _position(self, value: Scalar) -> str:
        return super()._position(self._narrow(value))

    def _widen(self, value: Scalar) -> str:
        if isinstance(value, float) and value and math.isfinite(value):
            return "vec2({}, {})".format(*map(text, map(float, math.frexp(value))))
        return str(value) if value in self._wide else self.bind(f"wide_of({text(value)}, 0.0)")

    def _narrow(self, value: Scalar) -> str:
        return self.bind(f"narrow({value})") if value in self._wide else text(value)
