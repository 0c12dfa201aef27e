"""Seeded programs of views, in-place ops, reads and backward passes, as Python source.

Real PyTorch runs each line as it is made, and a line that it rejects is dropped. Values stay small
multiples of 1/8 for long stretches, so comparisons are not decided by rounding.
"""

import random
import re

import numpy as np

import torch

PRELUDE = """
seen = []
def note(x):
    x = x.detach().cpu()
    parts = torch.stack([x.real, x.imag]) if x.is_complex() else x
    seen.append(parts.double().flatten().tolist())
def fresh(n, *shape, grad=False, unit=1):
    count, shape = 1, [size * grow if size > 1 else 1 for size in shape]
    for size in shape: count *= size
    data = [((i * 7 + n + salt) % 11 - 5) / 2 * unit ** (i % 3) for i in range(count)]
    return torch.tensor(data, device=device).view(shape).clone().requires_grad_(grad)
def apart(target, source):
    shared = (target._base if target._base is not None else target) is (
        source._base if source._base is not None else source)
    return source.clone() if shared else source
"""

SHAPES = [(4, 4), (4, 4), (3, 5), (2, 3, 4), (4,), (5,), (16,), (4, 1)]
VALUES = [
    *["{a} + {b}", "{a} * {b}", "{a} - {s}", "{a} * {s}", "-{a}", "{a}.relu()", "{a}.abs()"],
    *["{a}.clone()", "torch.maximum({a}, {b})", "torch.where({a} > {s}, {a}, {b})"],
    *["{a}.sum({d})", "{a}.sum({d}, keepdim=True)", "{a}.amax({d})", "({a} * {b}).sum()"],
    *["{a} @ {b}", "{a}.cumsum({d})", "torch.cat([{a}, {b}], {d})", "{a}.flip({d})"],
    *["{a}[index]", "{a}.detach().clone()", "torch.full_like({a}, {s})", "{a}.half().float()"],
    *["({a} > {b}).float()", "{a}.detach().long().float()", "{a}.contiguous()", "{a}.tril()"],
    *["{a}.T", "{a}.transpose(0, -1)", "{a}[1:]", "{a}[:-1]", "{a}[::2]", "{a}[1]", "{a}[..., 2]"],
    *["{a}[:, 1:]", "{a}.view(-1)", "{a}.diagonal()", "{a}[None]", "{a}.reshape(4, -1)"],
]
STATEMENTS = [
    *["{a}.add_(apart({a}, {b}))", "{a}.mul_({s})", "{a}.sub_({s})", "{a}.relu_()", "{a}.zero_()"],
    *["{a}.mul_(apart({a}, {b}))", "{a}.copy_(apart({a}, {b}))", "{a}.add_({a})", "{a}[1] = {s}"],
    *["{a}[{a} > {s}] = {s}", "{a}[index] = {s}", "{a}.clamp_(-2, 2)", "{a}[0] += {s}"],
    # PyTorch does not check the indices for an empty target, so the first half does.
    "{a}[index]; {a}.index_add_(0, index, {b}[index])",
    "with torch.no_grad(): {a}.add_({s})",
    *["note({a})", "note({a}.sum())", "del {a}", "del {a}", "del {a}"],
    "({a} * {a}).sum().backward(retain_graph=True)",
    "{a}.sum().backward(retain_graph=True)",
]
# Left out: `conj`, which PyTorch makes a view, and the strides that its transforms give.
COMPLEX_VALUES = [
    *["{a}.real", "{a}.imag", "torch.view_as_real({a})", "torch.view_as_complex({a})"],
    *["torch.view_as_complex({a}.unflatten(-1, (-1, 2)))", "torch.complex({a}.real, {b}.real)"],
    *["{a} * ({s} + 1j)", "{a} / 2j", "({a} * 1j).conj_physical()", "{a}.to(torch.cfloat) @ {b}"],
    "torch.fft.fft({a}, 4, {d}).contiguous()",
    "torch.fft.rfft({a}.real, 4, {d}).contiguous()",
    "torch.fft.irfft({a}, 4, {d}).contiguous()",
]
COMPLEX_STATEMENTS = [
    *["{a}.mul_(1j)", "{a}[1] = 1 - 2j", "{a}.imag.sub_({s})", "{a}.real.mul_(apart({a}, {b}))"],
    "({a} * 1j * {a}).imag.sum().backward(retain_graph=True)",
]


def run(library, source, device, salt=0, grow=1, **names):
    scope = {"torch": library, "device": device, "salt": salt, "grow": grow, **names}
    exec(source, scope)
    return scope


def generate(seed, length=45, is_complex=False):
    values, statements = VALUES, STATEMENTS
    if is_complex:
        # A complex `abs` is irrational, and casting to a real dtype warns.
        values = [each for each in VALUES if not re.search("abs|half|long", each)]
        values, statements = values + 2 * COMPLEX_VALUES, statements + COMPLEX_STATEMENTS
    rng = random.Random(seed)
    lines = [PRELUDE, "index = torch.tensor([2, 0, 2], device=device)"]
    for n in range(4):
        unit = 1 + 1j if is_complex and n else 1
        lines.append(f"w{n} = fresh({n}, *{rng.choice(SHAPES)}, grad={n % 2 == 0}, unit={unit})")
        lines.append(f"v{n} = w{n} * 1")
    scope = run(torch, "\n".join(lines), "cpu")
    for attempt in range(4, 400):
        names = [name for name in scope if name[0] == "v"]
        if len(lines) >= length:
            break
        kinds = [f"v{attempt} = {value}" for value in values] + statements * 2 * (len(names) > 3)
        line = rng.choice(kinds).format(
            a=rng.choice(names[-6:]),
            b=rng.choice(names),
            s=f"({rng.choice([-1, 0.5, 2])} + salt)",
            d=rng.choice([0, -1]),
        )
        try:
            exec(line, scope)
            lines.append(line)
        except (RuntimeError, IndexError, ValueError):
            # A rejected line may have had some of its effect, so start again without it.
            scope = run(torch, "\n".join(lines), "cpu")
    lines += [f"note({name})" for name in scope if name[0] == "v"]
    lines += [f"note(w{n}.grad if w{n}.grad is not None else w{n} * 0)" for n in (0, 2)]
    return "\n".join(lines)


def generate_with_moves(seed):
    """Among NumPy's reads and writes, it calls `move(tensor)` and, for some seeds, `lose()`."""
    rng, lines = random.Random(seed), []
    for line in generate(seed).splitlines():
        lines.append(line)
        if made := re.match(r"(v\d+) = ", line):
            view = f"{made[1]}.detach().numpy()"
            reads = [f"seen.append({view}.ravel().tolist())", f"kept.append({view})"]
            lines.append(rng.choice([f"move({made[1]})"] * 6 + reads))
            if rng.random() < 0.2:
                lines.append("for each in kept: each[...] = salt + 1")
    if seed % 8 == 0:
        lines.insert(len(lines) - 6, "lose()")
    return "\n".join(lines)


def assert_close(seen, expected, source):
    for found, wanted in zip(seen, expected, strict=True):
        scale = np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-5 * scale, err_msg=source)


AS_FUNCTION = """
def apart(target, source): return source.clone()
def program(w0, w1, w2, w3):
    seen = []
    def note(x): seen.append(x.flatten().clone())
    {body}
    return torch.cat(seen)
"""


def generate_function(seed):
    """For function transforms: it defines `program` and its `inputs`, and never calls backward."""
    lines = generate(seed).removeprefix(PRELUDE).strip().splitlines()[:-2]
    outside = [line for line in lines if line.startswith(("index", "w")) and line[:4] != "with"]
    body = [line for line in lines if line not in outside and "backward" not in line]
    inputs = "inputs = [each.detach() for each in (w0, w1, w2, w3)]"
    return "\n".join([PRELUDE, *outside, inputs, AS_FUNCTION.format(body="\n    ".join(body))])
