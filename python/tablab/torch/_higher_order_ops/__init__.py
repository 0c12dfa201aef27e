"""Ops that take a function."""
