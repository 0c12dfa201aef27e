"""Hugging Face's tokenizers in plain Python, with the same files and the same results."""

from tablab._standins.tokenizers import (
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)
from tablab._standins.tokenizers._added import AddedToken
from tablab._standins.tokenizers._aligned import NormalizedString, PreTokenizedString
from tablab._standins.tokenizers._encoding import Encoding
from tablab._standins.tokenizers._model import Token
from tablab._standins.tokenizers._patterns import Regex
from tablab._standins.tokenizers._tokenizer import Tokenizer

__all__ = [
    "AddedToken",
    "Encoding",
    "NormalizedString",
    "PreTokenizedString",
    "Regex",
    "Token",
    "Tokenizer",
    "decoders",
    "models",
    "normalizers",
    "pre_tokenizers",
    "processors",
    "trainers",
]
# The release that the tests compare with.
__version__ = "0.23.3"
