"""The safetensors format: a JSON header, and then the bytes of each tensor."""

from tablab._standins.safetensors._format import SafetensorError, safe_open

__all__ = ["SafetensorError", "safe_open"]
# The release whose files the tests exchange.
__version__ = "0.8.0+tablab"
