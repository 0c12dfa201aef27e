"""Expressions whose dtypes and values the kernel's NumPy must share with a 64-bit machine's."""

import operator
import pickle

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
"""

n32 = np.int32
pixels = np.full(20_000_000, 255, np.uint8)
small = np.array([70_000, 80_000, 3], np.int32)
flags = np.array([True, False, True])
x = np.array([2.5, 0.0, 1.5])
grid = np.arange(6.0).reshape(2, 3)
order = np.array([2, 0, 1])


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
        return described(
            eval(case, {**globals(), "operator": operator, "pickle": pickle}, generators)
        )
    except (IndexError, ValueError, TypeError, OverflowError) as error:
        return type(error).__name__


def outcomes():
    cases = CASES.strip().replace("\n", "; ").split("; ")
    return {case: outcome(case) for case in cases}
