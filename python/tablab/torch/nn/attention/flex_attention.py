"""Libraries import these names whether or not they use them. Using one raises."""

from tablab.torch._absent import absent_class as _absent_class
from tablab.torch._absent import absent_function as _absent_function

_REASON = (
    "tablab has no flex_attention. Pass the mask to scaled_dot_product_attention; in "
    'transformers, choose attn_implementation="sdpa".'
)
_DEFAULT_SPARSE_BLOCK_SIZE = 128

flex_attention = create_block_mask = _absent_function(_REASON)
BlockMask = _absent_class("BlockMask", _REASON)
AuxRequest = _absent_class("AuxRequest", _REASON)
