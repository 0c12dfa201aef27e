"""Expressions that `tablab.numpy` must compute as NumPy does. This file also runs in the kernel."""

import warnings

import numpy as np

import tablab.numpy
from tablab import gpu

_GROUPS = {
    "arithmetic": """
        x + y; x - 2; 3 * x; x / y; 1 / p; x // y; x % y; divmod(x, 0.75); -x; +x; abs(x)
        x ** 2; p ** 0.5; p ** -1.5; 2 ** x; x ** 3; p ** y; x + v; x[:, :1] * v; x.T + y.T
        i + j; i * 3; i // j; i % j; i // 0; i % -3; xp.fmod(i, j); i ** 2; i ** 3; abs(i) ** abs(j)
        i / 2; i + 0.5; i + x; big + 1; big * big; big // 7; big >> 33; i << 2; i & j; i | 5; i ^ j
        ~i; ~m; m + m; m * m; m & (x > 1); m ^ True; m + 1; m * 2.5; u + u; u - 200; -u; u * i
        h + h; h * 0.1; h + x; xp.sqrt(u); xp.add(x, y, dtype=xp.float16); xp.add(1.5, 2)
        x < y; x >= 0; i == j; i != 1; u > -1; u < 300; big > 2**40; s == s; s != s; s < 1
        s[:, None] // s; s[:, None] % s; s[:, None] / s; s[:, None] ** s
        xp.logical_and(x, i); xp.logical_or(m, i); xp.logical_xor(m, i); xp.logical_not(s)
        x + np.float32(2); x + np.ones(5, np.float32); np.ones(5, np.float32) * x
        x * [1, 2, 3, 4, 5]; k == range(3); range(3) * k; i.flat == i[0, 0]; x.ravel() - y.flat
        x == None; None != i; d != None; v.sum() == None; x.flat == None; i == "a"; None in x
    """,
    "functions": """
        [f(x) for f in (xp.sin, xp.cos, xp.tan, xp.sinh, xp.cosh, xp.tanh, xp.arctan, xp.arcsinh)]
        [f(x) for f in (xp.exp, xp.exp2, xp.expm1, xp.cbrt, xp.square, xp.reciprocal, xp.sinc)]
        [f(p) for f in (xp.log, xp.log2, xp.log10, xp.log1p, xp.sqrt, xp.deg2rad, xp.rad2deg)]
        xp.arcsin(x / 4); xp.arccos(x / 4); xp.arctanh(x / 4); xp.arccosh(p + 1); xp.sin(i)
        [f(s) for f in (xp.floor, xp.ceil, xp.trunc, xp.rint, xp.sign, xp.fabs, xp.cbrt, xp.log)]
        [f(s) for f in (xp.isnan, xp.isinf, xp.isfinite, xp.signbit, xp.nan_to_num)]
        [f(x, y) for f in (xp.hypot, xp.arctan2, xp.copysign, xp.logaddexp, xp.logaddexp2)]
        [f(s[:, None], s) for f in (xp.maximum, xp.minimum, xp.fmax, xp.fmin, xp.logaddexp)]
        xp.nextafter(x, y); xp.heaviside(s, 0.5); xp.floor(i); xp.sign(i); xp.maximum(i, 0)
        xp.round(x, 2); xp.round(x * 100, -1); x.round(); xp.clip(x, -1, 1); i.clip(None, 2)
        xp.clip(x, v, 2); xp.clip(u, -5, 1000); xp.where(m, x, 0); xp.where(m, 1, i); xp.where(m)
        xp.isclose(s, s); xp.isclose(s, s, equal_nan=True); xp.allclose(x, y); xp.array_equal(i, i)
        xp.select([m, x > -1], [x, v], 7); xp.select([m], [i]); xp.isposinf(s); xp.isneginf(s)
        xp.floor(xp.log10(np.float32(10.0 ** np.arange(-37, 39)))); xp.log10(s); xp.log10(p * 9e37)
        xp.add.identity; xp.gcd(i, j); xp.lcm(i, j[0]); xp.sinc(x / 40)
        xp.add.reduce(x); xp.maximum.accumulate(x, 1); xp.multiply.outer(v, v); np.exp(x); np.sum(x)
    """,
    "complex": """
        z + z; z - x; z * z; z / (z + 1); z * 2j; x * 1j; -z; z.conj(); abs(z); xp.exp(z); z ** 2
        z ** 3; z ** -2; z ** 0; z ** 1; xp.reciprocal(z); xp.sqrt(z); z ** z; xp.log10(z)
        xp.exp2(z); xp.rint(z); z.prod(0); z.cumsum(1)
        z.real; z.imag; x.imag; xp.angle(z); z == z.conj(); z != 0; xp.isnan(z); z.sum(0); z.mean()
        z.var(); z @ z.T; xp.vdot(z, z); z[::-1, 1::2]; z[m]; xp.where(m, z, 1j); z.astype(bool)
        xp.concatenate([z, x]); xp.full(2, 1 + 2j); z.view(xp.float32); xp.linalg.norm(z)
    """,
    "scalars": """
        [0] * k[0]; k[0] * (1, 2); [1, 2] + k[0]; [1, 2] * xp.array(2); {k[0]: 1}[3]; len({*i.flat})
        v[0].astype(int); v[0].copy(); xp.astype(v[0], "f2"); xp.round(k[0]); xp.nan_to_num(k[0])
        xp.log10(h[0, 0]); xp.unravel_index(i[0, 0] % 5, 5); xp.isscalar(v.sum()); xp.isscalar(v)
        xp.array([u[0, 0], 300]); xp.array([h[0, 0], 1e6]); xp.array([[i[0, 0], 2**40], [1, 2]])
        xp.linspace(start=v[0], stop=v[1], num=k[0]); xp.fft.fftfreq(k[0], v[0])
        xp.random.poisson(0); xp.random.binomial(0, 0.5); xp.random.randint(k[1] + 1, dtype="i4")
        xp.random.choice(k[1] + 1, replace=False); xp.sort(xp.random.permutation(k[0]))
        xp.random.default_rng(k[0]).random(2).shape
    """,
    "creation": """
        xp.zeros((2, 3)); xp.ones(3, xp.int16); xp.full((2,), 2**40); xp.full((2, 5), v); xp.eye(3)
        xp.eye(3, 4, -1, xp.int32); xp.identity(2); xp.zeros_like(i); xp.ones_like(x, bool)
        xp.full_like(i, 2.7); xp.arange(5); xp.arange(10, -3, -4); xp.arange(0, 1, 0.1)
        xp.arange(0)
        xp.arange(2**40, 2**40 + 3); xp.linspace(0, 1, 7); xp.logspace(0, 2, 3); xp.hanning(5)
        xp.array([[1, 2], [3, 4]]); xp.asarray([1, 2.5]); xp.array([v, v]); xp.array(v, ndmin=3)
        xp.array([x[0, 0], 2]); xp.asarray([]); x.astype(xp.int8); big.astype(xp.float32)
        m.astype("f2")
        xp.meshgrid(v, i[0]); xp.meshgrid(v, v, v, indexing="ij", sparse=True); x.view(xp.int32)
        xp.asarray(np.arange(6, dtype=">f4")[::-2]); x.copy("F").strides; xp.tri(3)
        big.view(xp.int32); xp.ndarray((2, 3), xp.int8).shape; xp.zeros_like(x.T).strides
        xp.ones_like(x, order="F").strides; xp.zeros_like(np.ones(2, "i2")); xp.copy(t.mT).strides
        xp.asarray(np.arange(6, dtype="f4").reshape(2, 3).T).ravel("K"); xp.isfortran(x.T)
        xp.asfortranarray(x).flags["F_CONTIGUOUS"]; x.T.flags.c_contiguous
        i.astype("f4", "F").strides
        xp.mgrid[0:1:3j, -1:2]; xp.mgrid[1:7:2]; xp.ogrid[:2, 0:1:0.25]; xp.r_[0.5, v, 1:3]
        xp.c_[x, y[:, 0]]; xp.indices((2, 3)); xp.indices((2, 3), sparse=True)
        xp.mgrid[v[0] : v[1] : 4j]; xp.ndarray(shape=2, dtype=bool).shape
        xp.mgrid[v[:3, None] : 4 : 3j, v[:3, None] : 5 : 3j]
        xp.fromfunction(lambda r, c: r - c / 2, (2, 3))
    """,
    "shapes": """
        t.T; t.mT; t.transpose(1, 2, 0); t.swapaxes(0, -1); xp.moveaxis(t, 0, -1); t.reshape(-1, 6)
        t.T.reshape(6, 4); t.reshape((4, 6), order="F"); t.T.ravel(); t.flatten("F")
        x[:1].squeeze(); [t.transpose(2, 0, 1)[::-1].ravel(o) for o in "CFAK"]; x.T.ravel("a")
        x.T.reshape(10, 2, order="A"); x.T.flat[3]; x.T.flat[1::3]; list(x[:1].flat)
        xp.expand_dims(x, (0, -1)); xp.broadcast_to(v, (2, 5)); xp.broadcast_arrays(x, v)
        xp.flip(t)
        xp.fliplr(x); xp.rot90(x); xp.roll(x, 7); xp.roll(t, (1, -1), (0, 2)); x.diagonal(1)
        xp.diag(v, -2); xp.diag(x); xp.tril(t); xp.triu(m, 1); xp.tile(i, (2, 1, 2)); x.repeat(2, 1)
        xp.repeat(v, [0, 2, 1, 3, 0]); xp.concatenate([x, i], 1); xp.concatenate([x, t], None)
        xp.stack([x, y], -1); xp.hstack([v, v]); xp.vstack([x, v]); xp.dstack([x, y])
        xp.append(v, 1.5); xp.block([[x, y], [v, -v]]); xp.block([[[v]], [[v]]])
        xp.pad(x, 1, constant_values=((1, 2), (3, 4))); xp.meshgrid(x, v[:2], copy=False)
        xp.column_stack([v, x.T]); xp.split(t, 2, 2); xp.array_split(v, 3); xp.unstack(x, axis=1)
        xp.split(v, xp.asarray([1, 3])); xp.hsplit(x, xp.asarray([2])); xp.flip(x, xp.asarray(1))
        xp.array_split(v, indices_or_sections=xp.asarray(2)); xp.transpose(x, xp.asarray([1, 0]))
        xp.broadcast_to(v, xp.asarray([2, 5])); x.reshape(xp.asarray([2, -1]))
        xp.roll(v, xp.asarray(2)); xp.tile(v, xp.asarray([2, 1])); xp.zeros(xp.asarray([2, 1]))
        xp.pad(v, xp.asarray([1, 2])); xp.moveaxis(t, xp.asarray([0, 1]), xp.asarray([2, 0]))
        xp.atleast_2d(v); xp.pad(x, ((1, 0), (2, 3)), constant_values=7); xp.pad(x, 6, "reflect")
        [xp.pad(x[:n], (11, 2), mode) for mode in ("symmetric", "reflect", "edge") for n in (1, 3)]
        xp.pad(xp.arange(5000), (0, 3), "reflect"); xp.pad(xp.arange(5000), (2, 6000), "wrap")
        xp.pad(v, (1, 2), "wrap"); xp.diff(x, 2); xp.diff(m, axis=0); xp.diff(i, prepend=0); list(x)
        np.lib.stride_tricks.sliding_window_view(x, (2, 3)); np.shape(t); np.size(t, 1); len(x)
        xp.shares_memory(v[::2], v[1::2]); xp.shares_memory(x, x.T); xp.shares_memory(x, y)
    """,
    "indexing": """
        x[1]; x[-1, 2]; x[::-1, 1:4:2]; x[None, ..., 0]; x[5:]; t[..., ::-1][1]; x[[0, 0, 3]]; x[m]
        x[:, k]; x[k[:, None], k]; t[[1, 0], :, [0, 2]]; t[1, :, [0, 2]]; t[:, 1, [0, 2]]; x[[]]
        t[:, [0, 1], ..., [1, 2]]; t[None, [1], None]; x[m[:, 0]]; x[:, m[0]]; x[True]; x[False]
        t[t[..., 0] > 0, 1:]; x[np.array([True, False, True, False]), 1]; x[k[0]]; x[x > 99]
        xp.take(x, [7, -1]); x.take(k, 1); xp.take(v, i, mode="wrap"); xp.take(v, 9, mode="clip")
        xp.take_along_axis(x, x.argsort(0), 0); xp.nonzero(t > 1); xp.argwhere(m); xp.flatnonzero(i)
        x.compress(m[0], 1); xp.unravel_index(t.argmax(), t.shape); xp.unravel_index(k + 1, (2, 3))
    """,
    "reductions": """
        x.sum(); t.sum((0, 2), keepdims=True); x.T.sum(0); i.sum(1); m.sum(); u.sum(); big.sum()
        h.sum()
        x.sum(()); x[:0].sum(0); x.prod(0); i.prod(1); x.mean(-1); i.mean(); x.var()
        t.std(1, ddof=1)
        x.max(); i.min(0); s.max(); m.max(1); xp.ptp(x, 1); x.argmax(); t.argmin(1); s.argmax()
        x.argmax(keepdims=True); m.all(0); m.any(); x[:0].all(); x[:0].any(); xp.count_nonzero(i, 0)
        x.cumsum(); x.cumprod(1); m.cumsum(0); xp.cumulative_sum(i, axis=1, include_initial=True)
        xp.nansum(n, 0); xp.nanmean(n, 1); xp.nanmax(n, 0); xp.nanmin(n); xp.median(x, 0)
        xp.median(n, 1)
        [xp.quantile(x, [0.125, 0.375, 1], 1, method=m) for m in ("lower", "higher", "nearest")]
        xp.percentile(x, 30, method="midpoint")
        xp.percentile(x, [10, 50]); xp.quantile(t, 0.3, (0, 2), keepdims=True)
        xp.average(x, 1, p[0])
        xp.bincount(abs(i).ravel()); xp.bincount(k % 3, p[0, :3], 5); xp.histogram(x, 4)
        xp.histogram(x, 3, (-1, 1)); (x + 1000).var(); xp.histogram(x, 3, weights=p)
        xp.histogram(x, xp.sort(v), density=True); xp.histogram(i, [-6, 0, 2])
        xp.digitize(x, [-1, 2]); xp.histogram(u, 256, (0, 256)); xp.histogram(i, density=True)
        xp.histogram(xp.arange(50), 49, (0.1, 49)); xp.histogram(xp.arange(100), 70, (0, 30))
        xp.cov(x); xp.cov(x, y, False, ddof=0); xp.cov(v); xp.corrcoef(x); xp.corrcoef(v, x[0])
        xp.nanmedian(n, 1); xp.nanpercentile(n, [0, 30, 100], 0, keepdims=True)
        xp.nanmedian(n[0, :1])
        xp.histogram2d(x[0], y[0], 3); xp.histogram2d(v, v, [2, [-3, 0, 1]], None, True, p[0])
        xp.histogram2d(*[xp.asarray([0.1, 0.3, 0.7, 0.9], "f4")] * 2, 8, [(0.1, 0.9)] * 2)
        xp.nanargmax(n, 1); xp.nanargmin(n); xp.nanargmax(i, 0, keepdims=True)
        xp.nanvar(n, 0); xp.nanstd(n, 1, ddof=4)
    """,
    "sampled": """
        xp.gradient(x); xp.gradient(t, 0.5, 2, axis=(0, 2)); xp.gradient(i[0]); xp.gradient(z, 3)
        xp.gradient(x, [0, 1, 3, 7], axis=0); xp.gradient(x, 2, [0, 1, 3, 4, 8], edge_order=2)
        xp.trapezoid(x); xp.trapezoid(x, y[:, 0], axis=0); xp.trapezoid(i, y); xp.polyval(v, x)
        xp.interp(x, xp.sort(v), y[0]); xp.interp(s, [0, 1, 1.5], [2, 2, 5], -1, 9)
        xp.interp(v, [-3, 0, 3], [np.inf, 1, -np.inf]); xp.interp(v, [0], [4], 1)
        xp.interp(x, [1.5, -0.5, 0.25], v[:3], period=2.5)
    """,
    "sorting": """
        xp.sort(x); xp.sort(t, 0); xp.sort(i, None); xp.sort(s); i.argsort(0, stable=True)
        xp.sort(big)
        xp.partition(v, 2)[2]; xp.searchsorted(xp.sort(v), x)
        xp.searchsorted(xp.sort(s), s, "right")
        xp.isin(i, [1, -2]); xp.isin(i, j[0], invert=True); xp.unique(i, True, True, True)
        xp.unique(n); xp.unique(i % 2, True, True, True, 1); xp.unique(t > 0, axis=0)
        xp.searchsorted(xp.sort(s), s); xp.isin(s, xp.concatenate([x.ravel(), s])); xp.isin(i, [])
        xp.unique_counts(i); xp.unique(x[:0]); xp.unique_inverse(m)
    """,
    "products": """
        x @ y.T; x @ v; v @ x.T; v @ v; t @ t.mT; t @ x; i @ j.T; m @ m.T; i @ x.T; x[:, :0] @ y[:0]
        xp.dot(t, x); xp.dot(2, v); xp.inner(x, y); xp.outer(v, x); xp.vecdot(x, v); x.trace(1)
        xp.tensordot(t, t, ([0, 2], [0, 2])); xp.tensordot(v, v, 0); xp.cross(x[:, :3], v[:3])
        [xp.convolve(x.ravel(), v[:w], mode) for mode in ("full", "same", "valid") for w in (3, 4)]
        xp.einsum("ij,kj", x, y); xp.einsum("ii->i", a); xp.einsum("ii", a); xp.einsum("ij->", x)
        xp.einsum("...j,jk->k...", t, x); xp.einsum("bij,bkj,k->bi", t, t, v[:3])
        xp.einsum(x, [0, 1], v, [1], [0]); xp.einsum("ij,jk", m, m.T)
        [xp.convolve(v, s[w : w + 2], mode) for mode in ("full", "same") for w in range(5)]
        xp.convolve(s[3:], v); xp.correlate(v, s[:3], "full"); xp.convolve(h[0], h[1, :3])
        xp.dot(u, 300); xp.tensordot(u, 2, 0); xp.einsum("ij,", h, 1e5); xp.inner(2, u)
        xp.dot(u, 2); xp.einsum("ji", x); xp.kron(x, v); xp.kron(i, t)
        [xp.correlate(z[0], z[1, :w], mode) for mode in ("full", "same", "valid") for w in (2, 5)]
        xp.einsum("ij,ij->ij", x[:1], y); xp.einsum("i,j", v, v); xp.vecdot(x, y, axis=0)
    """,
    "linalg": """
        xp.linalg.norm(t); [xp.linalg.norm(x, o, 1) for o in (0, 1, 3, np.inf, -np.inf)]
        [xp.linalg.norm(x, o) for o in ("fro", 1, np.inf)]; xp.linalg.norm(t, 1, (2, 0), True)
        xp.linalg.solve(a, x); xp.linalg.solve(a, v[:4]); xp.linalg.inv(xp.stack([a, a.T]))
        xp.linalg.det(a); xp.linalg.slogdet(-a[::-1]); xp.linalg.det(xp.ones((3, 3), xp.float32))
        xp.linalg.cholesky(a @ a.T); xp.linalg.cholesky(a @ a.T, upper=True); xp.linalg.trace(t)
        [xp.linalg.matrix_power(a, e) for e in (0, 5, -2)]; xp.linalg.multi_dot([a, x, y.T])
        xp.linalg.qr(x); xp.linalg.qr(x.T, "complete"); xp.linalg.qr(x, "r"); xp.linalg.svdvals(x)
        xp.linalg.eigh(a + a.T).eigenvalues; xp.linalg.eigvalsh(a, "U"); xp.linalg.pinv(x)
        [xp.linalg.pinv(x, rtol=r) for r in (0.5, None)]; xp.linalg.matrix_rank(x, rtol=0.5)
        abs(xp.linalg.svd(x, False).Vh); xp.linalg.lstsq(x.T, v); xp.linalg.lstsq(x, a)
        xp.linalg.qr(x + 1j * y); xp.linalg.slogdet(a + 1j * a.T); xp.linalg.pinv(x + 1j * y)
        xp.linalg.lstsq((x + 1j * y).T, v); xp.linalg.lstsq(x.T, v * 1j)
        xp.linalg.matrix_rank(x); [xp.linalg.norm(x, o) for o in ("nuc", 2, -2)]
        [xp.linalg.cond(a, o) for o in (None, -2, 1, "fro")]; xp.linalg.cond(a * 0, np.inf)
        xp.linalg.svd(a + 1j * a.T, hermitian=True).S; xp.linalg.pinv(a, hermitian=True)
        xp.linalg.matrix_rank(xp.tri(4), hermitian=True); xp.linalg.pinv(z[:, :4], 0.3, True)
        xp.linalg.multi_dot([v, x.T, a, v[:4]]); xp.linalg.matrix_norm(t, keepdims=True, ord=-1)
    """,
    "fft": """
        [xp.fft.fft(w[:size]) for size in (1, 2, 30, 64, 121, 131, 1000)]
        xp.fft.ifft(z, 7, 0, "ortho")
        xp.fft.fft(w[:524].reshape(131, 4), axis=0); xp.fft.rfft(x); xp.fft.rfft(w, norm="forward")
        xp.fft.irfft(z); xp.fft.irfft(z, 7); xp.fft.hfft(z); xp.fft.ihfft(x); xp.fft.fft(i)
        xp.fft.fftn(t)
        xp.fft.ifft2(z, (3, 8)); xp.fft.rfftn(t, axes=(2, 0))
        xp.fft.irfft2(xp.fft.rfft2(x), x.shape)
        xp.fft.fftshift(x); xp.fft.ifftshift(x, 1); xp.fft.fftfreq(5, 0.1); xp.fft.rfftfreq(6)
    """,
    # Statements, after which every variable is compared.
    "writing": """
        x[0] = 1; x[:, ::2] = v[:3]; x[1:] = x[:-1]; x[::-1] = x; x[m] = 0; x[m] = -x[m]; i[0] = 2.9
        x[[0, 0, 2]] = y[:3]; x[k, k] += 1; t[1, :, [0, 2]] = x[:2, :3]; x.T[1].fill(5); x += x[0]
        a += a.T; i //= 2; u -= 7; m |= m[0]; a @= a; z.real = 1; z[1:] *= 1j; x.reshape(-1)[3] = 9
        v[0], v[1] = v[1], v[0]; x.sort(0); xp.add(x, 1, out=y); np.multiply(x, 2, y)
        x.sum(0, out=v)
        xp.negative(x, out=y, where=m); np.add.at(v, k, 1); xp.maximum.at(x, (k, k), v[:3])
        xp.copyto(x, v); x[...] = [[1]]; big[1] = 2**62; d[1:] = d[:-1]; d.T[0] = 3
        xp.copyto(x, v, where=m); xp.copyto(u, 3); xp.fill_diagonal(x, v[:4]); x.T.flat[::3] = 1
        x.flat = 2; x.shape = 2, -1; xp.put_along_axis(x, x.argmax(1)[:, None], -9, 1)
        x[1:] += x[:-1]; x[v[:4].argmax()][2] = 7; t[k[1]][k[2]][k[0]] += 1; x[:, k[0]].fill(0)
        x[k[1], 1:][0] = 3; xp.add(v, 1, out=x[k[2]]); d[k[0]][0] = 1; v[k[0], ...].fill(2)
        x.take(k[0], 0).fill(0); x[xp.array(1)].fill(0); x[k[0], k].fill(0); x[k[0]] *= x[k[1]]
        x.T.flat[:] = y; x.flat = [1, 2, 3]; x.flat[k] = v; k += range(3)
        np.subtract.at(i, [0, 0], 1); xp.subtract.at(x, k, v); xp.subtract.at(u, [1, 1], u[0])
        x[xp.ix_(k[:2], m[0])] += 1
    """,
    "fallbacks": """
        d + 1e-12; d.sum(0); x + d; d @ d.T; xp.sort(d); x * np.float64(2); z < z.conj()
        xp.linalg.svdvals(d); xp.linalg.cond(d); np.unwrap(v); xp.cov(d)
        x.max(initial=9); i == __import__("fractions").Fraction(2); x != object()
        xp.modf(x); xp.frexp(x); u.astype(xp.uint32) * 3; xp.fft.fft(d); xp.unique(z)
        np.fill_diagonal(a, [7, 8]); xp.put(x, [0, 3], 5); np.bitwise_or.at(i, [0, 0], 1)
        np.sum(x, 0, None, v); xp.random.geometric(1)
        xp.searchsorted(xp.sort(u[0]), 300); xp.isin(u, -1); xp.convolve(d[0], 0.1)
        xp.einsum("ii->i", d[::-1, 1:])[:] += 1; xp.trim_zeros(x[1])[1:] = 2
        xp.linalg.matrix_rank(xp.asarray([[1, 10**5], [0, 1]]))
    """,
}

CASES = {
    group: [case.strip() for line in text.splitlines() for case in line.split(";") if case.strip()]
    for group, text in _GROUPS.items()
}


def operands(seed):
    rng = np.random.default_rng(seed)

    def floats(*shape):
        return rng.uniform(-3, 3, shape).astype(np.float32)

    return {
        "x": floats(4, 5),
        "y": floats(4, 5),
        "v": floats(5),
        "t": floats(2, 3, 4),
        "w": floats(1024),
        "p": np.abs(floats(4, 5)) + np.float32(0.1),
        "a": floats(4, 4) / 3 + 4 * np.eye(4, dtype=np.float32)[::-1],
        "h": floats(4, 5).astype(np.float16),
        "z": floats(4, 5) + 1j * floats(4, 5),
        "d": rng.uniform(-3, 3, (4, 5)),
        "s": np.array([1.5, np.nan, -np.inf, 0, np.inf, -2.5], np.float32),
        "n": np.where(np.arange(20).reshape(4, 5) % 7 == 0, np.nan, floats(4, 5)),
        "i": rng.integers(-6, 7, (4, 5), np.int32),
        "j": rng.integers(-3, 4, (4, 5), np.int32),
        "k": np.array([3, 0, -1], np.int64),
        "u": rng.integers(0, 256, (4, 5), np.uint8),
        "big": rng.integers(-(2**50), 2**50, (2, 3), np.int64),
        "m": floats(4, 5) > 0,
    }


def _run(code, xp, seed):
    variables = {name: xp.asarray(values) for name, values in operands(seed).items()}
    scope = {"xp": xp, "np": np, **variables}
    try:
        compiled = compile(code, "<case>", "eval")
    except SyntaxError:
        compiled = compile(code, "<case>", "exec")
    result = eval(compiled, scope)
    return [scope[name] for name in variables] if result is None else result


def _compare(got, expected, keeps_doubles):
    if isinstance(expected, list | tuple):
        assert len(got) == len(expected)
        for pair in zip(got, expected, strict=True):
            _compare(*pair, keeps_doubles)
    elif not isinstance(expected, np.ndarray | np.generic):
        assert got == expected, f"{got} != {expected}"
    else:
        assert isinstance(got, tablab.numpy.ndarray), type(got)
        allowed = {expected.dtype.name}
        if not keeps_doubles:
            single = {"float64": "float32", "complex128": "complex64"}
            allowed = {single.get(name, name) for name in allowed}
        assert got.dtype.name in allowed, f"{got.dtype} is not {allowed}"
        assert got.shape == expected.shape, f"{got.shape} != {expected.shape}"
        assert isinstance(expected, np.ndarray) or not got.flags.writeable, "`+=` would change it"
        values = tablab.numpy.asnumpy(got)
        if expected.dtype.kind in "biu":
            np.testing.assert_array_equal(values, expected)
        else:
            tolerance = 20 * np.finfo(got.dtype).eps if got.itemsize > 2 else 1e-3
            typical = np.abs(expected[np.isfinite(expected)]).mean() if expected.size else 0
            atol = tolerance * float(np.nan_to_num(typical, posinf=0))
            np.testing.assert_allclose(values, expected, tolerance, atol)


def check(group, code, seed=0):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = _run(code, np, seed)
        before = gpu.stats().fallbacks
        got = _run(code, tablab.numpy, seed)
        _compare(got, expected, keeps_doubles=group in ("fallbacks", "writing"))
    if gpu.is_available():
        assert (gpu.stats().fallbacks > before) == (group == "fallbacks"), "wrong fallback count"


def failures(groups, stride=1):
    found = []
    for group in groups:
        for code in CASES[group][::stride]:
            try:
                check(group, code, seed=1)
            except Exception as error:
                found.append(f"{code}: {error!r}")
    return found
