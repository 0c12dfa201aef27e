"""How each op_db entry is called on our side.

Many entries wrap real torch functions in a lambda, so the entry's own callable serves only the
reference. Ours is found by the entry's name, or in the table here.
"""

from functools import partial

from conformance.values import look_up


def _polygamma(torch, x, n):
    return torch.polygamma(n, x)


def _max_pool_gradient(torch, x, *, return_indices, **window):
    pooled, indices = torch.nn.functional.max_pool2d(x, return_indices=True, **window)
    settings = [
        window[name] for name in ("kernel_size", "stride", "padding", "dilation", "ceil_mode")
    ]
    return torch.ops.aten.max_pool2d_with_indices_backward(
        torch.ones_like(pooled), x, *settings, indices
    )


def _aten(name):
    return lambda torch, *args, **kwargs: getattr(torch.ops.aten, name).default(*args, **kwargs)


# Keyed by the entry's name, or by its name and variant. Each takes the library first.
_CALLS = {
    **{
        name: _aten(name)
        for name in (
            "_batch_norm_with_update",
            "_upsample_bilinear2d_aa",
            "native_dropout_backward",
        )
    },
    "torch.ops.aten._safe_softmax.default": _aten("_safe_softmax"),
    "max_pool2d_with_indices_backward": _max_pool_gradient,
    "H": lambda torch, x: x.H,
    "T": lambda torch, x: x.T,
    "mH": lambda torch, x: x.mH,
    "mT": lambda torch, x: x.mT,
    "cauchy": lambda torch, x, *args, **kwargs: x.cauchy_(*args, **kwargs),
    "exponential": lambda torch, x, *args, **kwargs: x.exponential_(*args, **kwargs),
    "geometric": lambda torch, x, *args, **kwargs: x.geometric_(*args, **kwargs),
    "log_normal": lambda torch, x, *args, **kwargs: x.log_normal_(*args, **kwargs),
    "normal.in_place": lambda torch, x, *args, **kwargs: x.normal_(*args, **kwargs),
    "uniform": lambda torch, x, *args, **kwargs: x.uniform_(*args, **kwargs),
    "normal.number_mean": lambda torch, std, mean, *args, **kwargs: torch.normal(
        mean, std, *args, **kwargs
    ),
    "einsum": lambda torch, tensors, equation: torch.einsum(equation, tensors),
    "linalg.lstsq.grad_oriented": lambda torch, a, b, driver: torch.linalg.lstsq(
        a, b, driver=driver
    )[:2],
    "linalg.pinv.singular": lambda torch, a, b: torch.linalg.pinv(a @ b.mT),
    "nn.functional.embedding": lambda torch, weight, ids, **kwargs: torch.nn.functional.embedding(
        ids, weight, **kwargs
    ),
    "nn.functional.embedding_bag": lambda torch, weight, ids, **kwargs: (
        torch.nn.functional.embedding_bag(ids, weight, **kwargs)
    ),
    "pca_lowrank": lambda torch, a, b, **kwargs: torch.pca_lowrank(a @ b.mT, **kwargs),
    "svd_lowrank": lambda torch, a, b, **kwargs: torch.svd_lowrank(a @ b.mT, **kwargs),
    "polygamma": _polygamma,
    "special.polygamma": lambda torch, x, n: torch.special.polygamma(n, x),
    "resize_": lambda torch, x, shape: x.clone().resize_(shape),
    "resize_as_": lambda torch, x, other: x.clone().resize_as_(other),
    "slice": lambda torch, x, dim, start=None, end=None, step=1: x[
        (slice(None),) * (dim % x.ndim) + (slice(start, end, step),)
    ],
    "where": lambda torch, x, condition, other: torch.where(condition, x, other),
    "zero_": lambda torch, x: x.clone().zero_(),
}


def find_call(library, name, full_name, is_method):
    special = _CALLS.get(full_name) or _CALLS.get(name)
    if special:
        return partial(special, library)
    if is_method:
        return lambda x, *args, **kwargs: getattr(x, name)(*args, **kwargs)
    return look_up(library, name)


def _singular_vectors(u, s, v):
    rank = s.shape[-1]
    shapes = (*u.shape, *v.shape)
    u, v = u[..., :rank], v[..., :rank]
    return shapes, s, u.abs(), v.abs(), (u * s.unsqueeze(-2)) @ v.mT


def _eigenvectors(values, vectors):
    return values, vectors.abs(), (vectors * values.unsqueeze(-2)) @ vectors.mT


# Singular vectors and eigenvectors are defined only up to sign, so both sides' results pass
# through one of these, which keeps all that is defined.
UP_TO_SIGN = {
    "svd": lambda result: _singular_vectors(*result),
    "svd_lowrank": lambda result: _singular_vectors(*result),
    "pca_lowrank": lambda result: _singular_vectors(*result),
    "linalg.svd": lambda result: _singular_vectors(result[0], result[1], result[2].mT),
    "linalg.eigh": lambda result: _eigenvectors(*result),
    "linalg.eig": lambda result: (result[0], result[1].abs()),
}
