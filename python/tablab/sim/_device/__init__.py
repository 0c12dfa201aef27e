"""The solvers on the GPU: a thread for each trajectory, or for large systems for each state."""
