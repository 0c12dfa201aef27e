"""The third step of tokenizing: cutting each word into tokens of the vocabulary."""

from tablab._standins.tokenizers._bpe import BPE
from tablab._standins.tokenizers._lookup import WordLevel, WordPiece
from tablab._standins.tokenizers._model import Model
from tablab._standins.tokenizers._unigram import Unigram

__all__ = ["BPE", "Model", "Unigram", "WordLevel", "WordPiece"]
