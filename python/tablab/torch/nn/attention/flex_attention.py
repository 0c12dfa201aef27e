"""Libraries import these names whether or not they use them. Using one raises."""

from __future__ import annotations

from typing import Any, NoReturn

_DEFAULT_SPARSE_BLOCK_SIZE = 128


def flex_attention(*arguments: Any, **options: Any) -> NoReturn:
    raise NotImplementedError(
        "tablab has no flex_attention. Pass the mask to scaled_dot_product_attention; in "
        'transformers, choose attn_implementation="sdpa".'
    )


create_block_mask = flex_attention


class BlockMask:
    __init__ = flex_attention


class AuxRequest:
    __init__ = flex_attention
