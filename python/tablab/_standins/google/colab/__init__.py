"""The parts of `google.colab` that make sense on the user's own computer."""

from tablab._standins.google.colab import drive, files, output, patches, userdata

__all__ = ["drive", "files", "output", "patches", "userdata"]
