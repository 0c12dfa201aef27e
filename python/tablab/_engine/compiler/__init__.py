"""Turns a tape into a plan: fusion, WGSL generation and buffer assignment. Only a miss runs it."""
