"""The solver in NumPy: float64, with all members advancing side by side."""
