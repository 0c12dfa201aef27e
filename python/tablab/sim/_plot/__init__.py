"""Plots that need no library: an SVG for the saved notebook, and data for the page to animate."""
