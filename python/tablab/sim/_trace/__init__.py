"""Runs a model on stand-in arrays and records what it computes."""
