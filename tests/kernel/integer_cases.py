"""Expressions whose dtypes and values the kernel's NumPy must share with a 64-bit machine's."""

import array
import ctypes
import operator
import pickle
import warnings

import numpy as np

CASES = """
np.array([1, 2]); np.array(5); np.asarray([[True, 2]]); np.array([2**63]); np.array([2**70])
np.arange(5); np.arange(100_000).sum(); np.arange(n32(3)); np.full(2, 7); np.r_[1:4]
np.mgrid[:2, :2]; np.zeros(2, int); np.ones(2, "int"); np.eye(2, dtype=np.int_); np.ones(2, np.uint)
np.fromiter([1], int); np.array([1.7e12]).astype(int); np.array(["5000000000"]).astype(int)
np.iinfo(int).max; np.genfromtxt(["1,2"], delimiter=",", dtype=None)
np.loadtxt(["5000000000 1"], dtype=int); np.prod([1024, 1024, 1024, 4]); np.dot([70000], [70000])
np.outer([70000], [70000]); np.kron([3], [4]); pixels.sum(); pixels.cumsum()[-1]; pixels[:5].prod()
pixels.reshape(-1, 4).sum(0); np.nansum(pixels); small.sum(); small.cumsum(); small.cumprod()
np.trace(np.diag(small)); small.astype("u4").sum(); flags.sum(); flags.cumsum()
np.add.reduce(flags); np.add.reduceat(small, [0, 2]); np.cumulative_sum(small); small * small
small + 1; small.sum(dtype=np.int32); np.array([2**32 + 5]).astype(np.int32)
np.array(np.array([2**32 + 5]), np.int32); small + np.arange(3); small * [2, 2, 2]; pixels[:2] + 1
flags * 3; flags + 2**40; np.True_ * 3; np.where(flags, 1, 0); np.where(flags, small, small)
np.select([flags], [4]); np.add(2**31 - 1, 1); np.power(10, 12); np.left_shift(1, 40)
np.square(100_000); np.negative(5); np.abs(-(2**31)); np.sign(-3); np.sqrt(4); np.clip(5, 0, 3)
np.maximum(1, 2); np.gcd(4, 6); np.ldexp(1.0, np.arange(3)); np.ldexp(np.float32(1), 3)
np.result_type(1).name; np.result_type(int, "?").name; small < 2**40; np.timedelta64(3, "s") * 5
np.datetime64("2020-01-01") + np.arange(2); np.float32(2) * 3
np.add.resolve_dtypes((int, int, None))[2].name; np.round(12345, -2); np.pad([1], 1)
np.diff([1, 5]); x.argsort(); x.argmax(); x.argmin(); np.argmax(grid, 0); grid.T.argsort(0)
np.argpartition(x, 0)[:1]; np.argsort(x) * 2**31; np.nanargmax(x); x.nonzero(); np.where(grid > 2)
np.argwhere(grid); np.flatnonzero(x); np.searchsorted([1, 2], 2); np.searchsorted([1, 2], x)
np.digitize(x, [1, 2]); np.lexsort((x, x)); np.count_nonzero(x); np.count_nonzero(grid, 0)
np.bincount([1, 1, 4]); np.bincount([1], [0.5]); np.histogram(x, 2)
np.histogram(small, [0, 5, 10**6]); np.unique([3, 1, 3], True, True, True)
np.unique(small, return_counts=True); np.unique(grid, return_inverse=True, axis=0)
np.indices((2, 1)); np.unravel_index([5], (2, 3)); np.unravel_index(5, (2, 3))
np.ravel_multi_index(([1], [2]), (2, 3)); np.triu_indices(3); np.diag_indices(2)
np.intersect1d(x, x, return_indices=True); np.nonzero([]); np.ma.masked_less(grid, 2).count(0)
np.ma.masked_less(x, 2).argsort(); np.float64(1).argmax(); x[order]; x[order[::-1]]
grid[order % 2, order]; grid[:, order[None].T]; x.flat[order]; x[[-1]]; x[order[:0]]
x[pickle.loads(pickle.dumps(order))]; x[order.astype(">i8")]; x.take(order); x.repeat(order)
np.choose(order, [4, 5, 6]); np.delete(x, order[:1]); np.insert(x, order, 9)
np.add.reduceat(x, order); np.searchsorted(x, 2, sorter=x.argsort())
np.take_along_axis(x, order, 0); np.split(x, order[:1]); np.roll(x, order[0]); np.tile(x, order[:1])
np.zeros(order + 1); np.partition(x, order); np.isin(small, order)
np.argmax(grid, 0, out=np.full(3, 2**40)); np.argmax(grid, 0, out=np.zeros(3, np.intp)).tolist()
changed(operator.setitem, order, small); changed(np.put, order, small); changed(np.add.at, order, 1)
x[np.array([2**32 + 1])]; grid[0, [2**32]]; x.take(order << 32)
changed(operator.setitem, [1, -(2**32)], 0); repr(np.arange(2)); repr(small); repr(x.argmax())
repr(pixels[:1].cumsum()); repr(np.where(flags)); legacy.randint(10, size=3); legacy.randint(2**32)
legacy.randint(0, 2**62, 2); legacy.randint([5, 9]); legacy.randint(9, size=2, dtype=np.int32)
legacy.randint(9, size=()); legacy.randint(9, dtype=np.int64); legacy.choice(9, 3); legacy.choice(9)
legacy.choice(a=3, size=2, p=[0.2, 0.3, 0.5]); legacy.choice(small, 2); legacy.choice(9, 3, False)
legacy.choice([4, 5]); legacy.permutation(4); legacy.permutation(small); legacy.binomial(9, 0.5, 2)
legacy.binomial(order, 0.5); legacy.poisson(3, 2); legacy.poisson(3)
legacy.multinomial(9, [0.5, 0.5]); legacy.hypergeometric(order + 5, 5, 3); legacy.logseries(0.5, 2)
legacy.negative_binomial(3, 0.5, 2); legacy.geometric(0.2, 2); legacy.geometric(1e-11)
legacy.zipf(4, 2); legacy.geometric([1e-11, 0.5, 0.1]); legacy.zipf(1.1, 30); legacy.zipf([1.1, 2])
legacy.zipf(2); legacy.zipf(0.5)
(np.random.seed(1), np.random.randint(0, 2**40, 2), np.random.permutation(3), np.random.poisson(2))
pickle.loads(pickle.dumps(legacy)).randint(9, size=2)
pickle.loads(pickle.dumps(legacy.poisson))(3, 2); modern.integers(2**40, size=2); modern.integers(9)
modern.permutation(4); modern.choice(9, 3, False); modern.choice(3, 2, p=[0.2, 0.3, 0.5])
modern.multinomial(order, [0.5, 0.5]); modern.poisson(3, 2); modern.permuted(order)
x[np.arange(9) % 3]; x[np.arange(9) % 3 << np.arange(9) // 6 * 32]; x[-(np.arange(9) % 3)]
x[np.broadcast_to(order[:1], 5)]; x[order[::-1]]; grid[order[:, None] % 2, order]; x[order[:0]]
grid.reshape(1, 2, 3)[order * 0, order % 2, order]; np.nonzero(grid); np.nonzero(0 * x)
np.array([np.cos(np.arange(n % 9 + 1)).argsort().tolist()[-1] for n in range(99)])
tuple(np.cos(np.arange(n // 12)).argsort() for n in range(60))
tuple(np.nonzero(np.arange(n // 9) % 3)[0] * 2**31 for n in range(60))
np.cos(np.arange(300)).argsort(); grid.T.argsort(0); grid.argmax(0, keepdims=True).strides
np.bincount(order, x); np.bincount(order - 1); np.nonzero(x)[0].strides; legacy.choice(x, 2, False)
modern.choice(small, 2); modern.multivariate_hypergeometric([3, 4], 2)
legacy.poisson(3e9); legacy.poisson([2, 1e15], (20, 2)); legacy.poisson(1e19); legacy.poisson(50, 9)
legacy.random_integers(9); legacy.random_integers(0, 2**40, 3); legacy.randint(9, size=2, dtype="l")
legacy.binomial(10**10, 0.3); legacy.binomial(huge, 0.5); legacy.binomial(np.int64(2**32 + 9), 0.5)
legacy.binomial(2**31 - 1, 0.5, 300); legacy.binomial(2**31 - 1, 1e-7, 99); legacy.tomaxint(2)
legacy.binomial(-(2**40), 0.5); legacy.multinomial(10**10, [0.2, 0.3, 0.5], 2)
legacy.negative_binomial(5, 1e-10, 5); legacy.logseries(1 - 1e-14, 30); legacy.choice(2**40, 3)
legacy.noncentral_chisquare(0.5, 1e10, 3).round(); legacy.hypergeometric(10**9, 10**9, 10**6, 3)
modern.choice(2**40, 3); modern.choice(2**40, (2, 2), False); modern.choice(9, (2, 2), False)
x.take(huge, mode="clip"); x.take(-huge, mode="clip"); grid.take(2**32 + 1, 1, mode="clip")
grid.take([2**32], 0, mode="clip"); x.take(np.int64(2**32), mode="clip"); x.take(np.int64(2**32))
np.arange(10**6).take(huge, mode="wrap"); np.arange(10**6).take([-(2**33) - 1], mode="wrap")
x[:0].take(huge, mode="clip"); changed(np.put, huge, [7, 8], "clip"); huge.choose(x, mode="clip")
x.take(huge, out=np.zeros(2), mode="clip"); changed(np.put, np.uint32(2**32 - 1), 0)
x[np.uint32([2**32 - 1])]; x[np.uint64([2**32 + 1])]; x[np.uint64([2**64 - 1, 1])]
x[np.array([2**32], ">i8")]; x[order.astype(">u4")]; x[np.uint32([2, 9, 1, 9, 0, 9] * 3)[::2]]
np.bincount(np.uint32(order)); x.repeat(np.uint32(order)); np.add.reduceat(x, np.uint32(order))
np.ravel_multi_index((small, order), (10**5, 10**5)); np.ravel_multi_index((9, 9), (2**40, 10))
np.ravel_multi_index((huge, huge), (7, 2**33), ("wrap", "clip"), "F"); np.unravel_index(huge, 9)
np.ravel_multi_index(([2**32], [1]), (2, 3)); np.ravel_multi_index((huge, 1), (5, 3), mode="wrap")
np.ravel_multi_index((x, x), (2**20, 2**20)); np.unravel_index(2**35 + 7, (2**20, 2**20), "F")
np.unravel_index(huge[None], shape=(9, 10**5, 10**5)); np.unravel_index(-1, (2**20, 2**20))
np.unravel_index(9, (3, 3)); np.ravel_multi_index((1, 1), (2**40, 2**40)); 1 << huge; huge >> huge
np.intp(2**40); x.astype(np.long); np.ones(1, np.uintp); np.ulong(1); np.iinfo(np.intp).max
isinstance(x.argmax(), np.intp); x.astype("long"); np.ones(1, "l"); np.full(1, 2, ">L").dtype.str
np.zeros(1, "intp"); np.zeros(1, "p"); np.zeros(1, "l,i4").itemsize; small.view(small.dtype.char)
np.dtype(ctypes.c_int32).name; np.asarray((ctypes.c_int32 * 2)(1, 2)); small.ctypes.shape[0]
np.frombuffer(array.array("l", [1, 2]), "l").tolist(); np.asarray(array.array("l", [3])).tolist()
np.asarray(memoryview(np.ones(1, "i4,i4"))).itemsize; np.vectorize(np.int32)([1]); "intp" in dir(np)
np.strings.str_len(["ab"]) * 2**31; np.char.find(["ab"], "b"); np.strings.count("aa", "a")
np.strings.slice(["abc"], 2**32 + 1, None); np.strings.slice(["abc"], -(2**32) + 1, -(2**32) + 2)
np.strings.slice([b"abc"], 0, 3, 2**32 + 1); np.strings.slice(["abc"], 2, 0, -(2**32))
np.strings.slice(["abc"], 2**31, None, -1); np.strings.slice(["abc", "de"], huge, 2**40)
np.strings.slice(["abc"], 1, 3, 2**31 - 1); np.strings.slice(["abc"], 1.5, 3)
np.strings.slice(np.array(["abc"], "T"), 2**40, 3).tolist(); np.strings.slice("abc", 2**32 + 1)
np.strings.find(["abc"], "b", 2**32); np.strings.count(["abc"], "b", 0, 2**32 + 1)
np.strings.startswith(["abc"], "b", 2**32 + 1); np.strings.replace(["aaa"], "a", "b", 2**32 + 1)
np.strings.rfind(["abc"], "a", -(2**32) + 1); np.strings.endswith(["abc"], "a", 0, 2**32 + 1)
np.strings.slice(["abc"], 1, 2**63 - 1); np.ix_([]); np.ma.array(grid).count(0)
small.prod(); small[::2].sum(); np.diag(small).sum(0); small.sum(out=np.zeros((), np.int32))
np.prod(huge, dtype=np.int32); np.prod(order + 1, dtype=np.int32); np.maximum.reduce(small)
np.nonzero(grid)[1].strides; np.unravel_index(grid.T.astype(int), (2, 3)); np.eye(99).nonzero()
np.unravel_index(order[::-1], (1, 2, 3)); np.asfortranarray(grid).argsort(0); np.matrix(x).argsort()
np.subtract.accumulate(small); (small + order, small[::-1] * order, small + order)
"""
MODULES = {module.__name__: module for module in (array, ctypes, operator, pickle)}

n32 = np.int32
pixels = np.full(20_000_000, 255, np.uint8)
small = np.array([70_000, 80_000, 3], np.int32)
flags = np.array([True, False, True])
x = np.array([2.5, 0.0, 1.5])
grid = np.arange(6.0).reshape(2, 3)
order = np.array([2, 0, 1])
huge = np.array([2**32 + 1, 5_000_000_000])


def changed(change, *arguments):
    copy = x.copy()
    change(copy, *arguments)
    return copy


def described(value):
    if isinstance(value, tuple):
        return [described(part) for part in value]
    if isinstance(value, np.ndarray | np.generic):
        return f"{isinstance(value, np.ndarray)} {value.dtype} {value.tolist()}"
    return repr(value)


def outcome(case):
    generators = {"legacy": np.random.RandomState(7), "modern": np.random.default_rng(7)}
    try:
        return described(eval(case, globals() | MODULES, generators))
    except (IndexError, ValueError, TypeError, OverflowError) as error:
        return type(error).__name__


def outcomes():
    cases = CASES.strip().replace("\n", "; ").split("; ")
    with warnings.catch_warnings(action="ignore"):
        return {case: outcome(case) for case in cases}
