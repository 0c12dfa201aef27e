"""Array algorithms, written once for `torch`, `tablab.numpy` and the simulation tracer.

Each takes a front end's `Primitives` as `ops`. Signatures and promotion stay with the front end,
which hands over arrays of the right dtypes and axes that are not negative.
"""
