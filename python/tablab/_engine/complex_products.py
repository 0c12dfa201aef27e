"""Products of complex arrays on the GPU, made of real ones."""

from __future__ import annotations

from tablab._engine import elementwise, views
from tablab._engine.array import Array
from tablab._engine.dtypes import complex64
from tablab._engine.elementwise import apply
from tablab._engine.product_forms import Product


def of_matrices(real_product: Product, a: Array, b: Array) -> Array:
    """One real product: of `a` with its parts side by side, and `b` with each row also times i."""
    if b.layout.size > 2 * a.layout.size:
        # The factor that is doubled should be the smaller.
        turned = of_matrices(real_product, views.transposed(b), views.transposed(a))
        return elementwise.contiguous(views.transposed(turned))
    *batch, length, columns = b.layout.shape
    rows = views.expand(views.unsqueeze(b, len(batch) + 1), (*batch, length, 2, columns))
    is_turned = elementwise.positions_along(rows.layout, len(batch) + 1)
    doubled = apply("times_i_where", is_turned, rows, dtype=complex64)
    left = elementwise.reshape(views.as_pairs(a), (*a.layout.shape[:-1], 2 * length))
    right = elementwise.reshape(views.as_pairs(doubled), (*batch, 2 * length, 2 * columns))
    product = real_product(left, right)
    return views.from_pairs(elementwise.reshape(product, (*product.layout.shape[:-1], columns, 2)))


def by_parts(real_product: Product, a: Array, b: Array) -> Array:
    """Any function that is linear in each operand."""
    (p, q), (r, s) = views.parts(a), views.parts(b)
    real = apply("sub", real_product(p, r), real_product(q, s))
    imaginary = apply("add", real_product(p, s), real_product(q, r))
    return apply("complex", real, imaginary, dtype=complex64)
