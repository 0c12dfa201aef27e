"""Strided arrays and the few primitives on them, each with a NumPy form and a GPU form.

Front ends (`torch`, `numpy`) check arguments and choose dtypes. GPU work goes on a lazy tape.
"""
