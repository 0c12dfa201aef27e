"""MT19937, four words at a time, on the state of NumPy's generator: 624 words and a position."""

from __future__ import annotations

import math

from tablab._engine.simd import formulas
from tablab._engine.simd.assembly import Int, integer, repeat, variable, when
from tablab._engine.simd.calls import Call
from tablab._engine.simd.lanes import Doubles, Lanes, doubles, instruction
from tablab._engine.simd.loops import quads

_WORDS, _LAG = 624, 397


def draw(call: Call, as_floats: bool) -> None:
    """(address of the state, count, result). A float in [0, 1) takes a word's low 24 bits."""
    state, left, target = call.integer(), call.integer(), call.values()
    # The first turn uses up the words that are ready.
    for _ in repeat(left // _WORDS + 2):
        with when(left):
            with when(state.load(4 * _WORDS) >= _WORDS):
                _twist(state)
            position = state.load(4 * _WORDS)
            count = left.at_most(integer(_WORDS) - position)
            for quad in quads(count):
                word = _tempered(quad.load(state + position * 4))
                quad.store(
                    (word & 0xFFFFFF).from_integer() * 2.0**-24 if as_floats else word, target
                )
            state.store(position + count, 4 * _WORDS)
            target.set(target + count * 4)
            left.set(left - count)


def _twist(state: Int) -> None:
    for first, end in (0, _WORDS - _LAG), (_WORDS - _LAG, _WORDS - 1), (_WORDS - 1, _WORDS):
        own, following, far = (state + (first + ahead) % _WORDS * 4 for ahead in (0, 1, _LAG))
        for quad in quads(variable(end - first)):
            joined = quad.load(own) & 0x80000000 | quad.load(following) & 0x7FFFFFFF
            odd = joined << 31 >> 31 & 0x9908B0DF
            quad.store(quad.load(far) ^ joined.shifted_down(1) ^ odd, own)
    state.store(0, 4 * _WORDS)


def _tempered(word: Lanes) -> Lanes:
    word = word ^ word.shifted_down(11)
    word = word ^ word << 7 & 0x9D2C5680
    word = word ^ word << 15 & 0xEFC60000
    return word ^ word.shifted_down(18)


def to_doubles(call: Call) -> None:
    """(count, pairs of words). Each pair becomes a float64 in [0, 1), from its low 53 bits."""
    count, pairs = call.integer(), call.values()
    for place in repeat(count * 8, 8):
        pair = Lanes.load_to_all(pairs + place, 8)
        high, low = (
            Doubles.computed(word, instruction(0xFF))
            for word in (pair & 0x1FFFFF, pair.shuffled(1, 1, 1, 1))
        )
        (high * doubles(2.0**-21) + low * doubles(2.0**-53)).store_lane(0, pairs + place, 8)


def to_integers(call: Call) -> None:
    """(count, low, span, result), for bounds that fit int32. The result starts as words."""
    count, low, span, result = call.integer(), call.integer(), call.integer(), call.values()
    for turn in repeat(count):
        place = count - turn - 1
        value = (result + place * 4).load() % span + low
        (result + place * 8).store(value)
        (result + place * 8).store(value.sign_shifted(31), 4)


def to_normals(call: Call) -> None:
    """(count, floats). Box-Muller on blocks of 16: eight give radii, and eight give angles."""
    count, values = call.integer(), call.values()
    for block in repeat(count * 4, 64):
        for half in repeat(32, 16):
            place = values + block + half
            radius = (formulas.log(1 - Lanes.load(place)) * -2).sqrt()
            angle = Lanes.load(place, 32) * (2 * math.pi)
            (radius * formulas.cos(angle)).store(place)
            (radius * formulas.sin(angle)).store(place, 32)
