"""Attention."""

from __future__ import annotations

import math

import tablab.torch as torch
from tablab.torch._facade import shown_as
from tablab.torch._ops import attention
from tablab.torch._tensor import Tensor
from tablab.torch.nn.functional._convolution import linear
from tablab.torch.nn.functional._dropout import dropout
from tablab.torch.nn.functional._padding import pad

__all__ = ["multi_head_attention_forward", "scaled_dot_product_attention"]


def _additive(mask: Tensor, like: Tensor, blocked: bool) -> Tensor:
    """A mask to add to the scores. A boolean one blocks where it equals `blocked`."""
    if mask.dtype is torch.bool:
        zero = like.new_zeros(())
        return torch.where(mask, -math.inf, zero) if blocked else torch.where(mask, zero, -math.inf)
    if not mask.is_floating_point():
        raise RuntimeError(
            f"Expected an attention mask of bool or floating type, but got {mask.dtype}"
        )
    return mask.to(like.dtype)


def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + mask) @ value`. A row with every key masked gives zeros."""
    mask = None if attn_mask is None else _additive(attn_mask, query, blocked=False)
    if not 0.0 <= dropout_p <= 1.0:
        raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {dropout_p}")
    result = attention.attention(query, key, value, mask, is_causal, scale, enable_gqa, dropout_p)
    if result._edge and result.ndim == 4 and (result.is_cuda or not dropout_p):
        kernel = "EfficientAttention" if result.is_cuda else "FlashAttentionForCpu"
        shown_as(f"ScaledDotProduct{kernel}Backward0", result, query, key, value, mask)
    return result


def _project(
    query: Tensor, key: Tensor, value: Tensor, weight: Tensor, bias: Tensor | None
) -> list[Tensor]:
    """One tensor for self-attention, which holds all three."""
    if query is key and key is value:
        return [linear(query, weight, bias)]
    biases = (None,) * 3 if bias is None else bias.chunk(3)
    return list(map(linear, (query, key, value), weight.chunk(3), biases))


def _merge_masks(
    attn_mask: Tensor | None, key_padding_mask: Tensor | None, query: Tensor, sources: int
) -> Tensor | None:
    """One additive mask that broadcasts to (batch, heads, targets, sources)."""
    batch, heads, targets, _ = query.shape
    mask = None
    if attn_mask is not None:
        expected = (targets, sources) if attn_mask.ndim == 2 else (batch * heads, targets, sources)
        if attn_mask.shape != expected:
            raise RuntimeError(
                f"The shape of the {attn_mask.ndim}D attn_mask is {attn_mask.shape}, "
                f"but should be {expected}."
            )
        mask = _additive(attn_mask, query, blocked=True)
        if mask.ndim == 3:
            mask = mask.reshape(batch, heads, targets, sources)
    if key_padding_mask is not None:
        if key_padding_mask.shape != (batch, sources):
            raise AssertionError(
                f"Expected key_padding_mask of shape {(batch, sources)}, "
                f"but got {tuple(key_padding_mask.shape)}"
            )
        padding = _additive(key_padding_mask, query, blocked=True).reshape(batch, 1, 1, sources)
        mask = padding if mask is None else mask + padding
    return mask


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """The computation of `nn.MultiheadAttention`, on (length, batch, width) inputs."""
    _check_inputs(query, key, value, embed_dim_to_check, num_heads)
    if is_causal and attn_mask is None:
        raise RuntimeError(
            "Need attn_mask if specifying the is_causal hint. "
            "`Transformer.generate_square_subsequent_mask` creates one."
        )
    if not use_separate_proj_weight and in_proj_weight is not None:
        projected = _project(query, key, value, in_proj_weight, in_proj_bias)
    elif q_proj_weight is None or k_proj_weight is None or v_proj_weight is None:
        raise AssertionError(
            "Either in_proj_weight or all three separate projection weights are needed"
        )
    else:
        biases = (None,) * 3 if in_proj_bias is None else in_proj_bias.chunk(3)
        matrices = (q_proj_weight, k_proj_weight, v_proj_weight)
        projected = list(map(linear, (query, key, value), matrices, biases))

    batched = query.ndim == 3
    batch = query.shape[1] if batched else 1
    width = embed_dim_to_check // num_heads

    def split_heads(x: Tensor) -> Tensor:
        return x.reshape(x.shape[0], batch, x.shape[-1] // width, width).permute(1, 2, 0, 3)

    heads = list(map(split_heads, projected))
    q, k, v = heads if len(heads) == 3 else heads[0].split(num_heads, 1)
    if static_k is not None:
        k = static_k.reshape(batch, num_heads, -1, width)
    if static_v is not None:
        v = static_v.reshape(batch, num_heads, -1, width)
    if key_padding_mask is not None and not batched:
        key_padding_mask = key_padding_mask.unsqueeze(0)
    is_causal = is_causal and key_padding_mask is None and not need_weights
    sources = k.shape[2]
    mask = _merge_masks(None if is_causal else attn_mask, key_padding_mask, q, sources)
    if bias_k is not None and bias_v is not None:
        k = torch.cat([k, split_heads(bias_k.expand(1, batch, -1))], 2)
        v = torch.cat([v, split_heads(bias_v.expand(1, batch, -1))], 2)
    if add_zero_attn:
        k, v = pad(k, (0, 0, 0, 1)), pad(v, (0, 0, 0, 1))
    if mask is not None and k.shape[2] > sources:
        mask = pad(mask, (0, k.shape[2] - sources))

    dropout_p = dropout_p if training else 0.0
    weights = None
    if need_weights:
        scores = (q * width**-0.5) @ k.transpose(-2, -1)
        weights = dropout((scores if mask is None else scores + mask).softmax(-1), dropout_p)
        attended = weights @ v
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights if batched else weights.squeeze(0)
    else:
        attended = scaled_dot_product_attention(q, k, v, mask, dropout_p, is_causal)
    merged = attended.permute(2, 0, 1, 3).reshape(query.shape)
    return linear(merged, out_proj_weight, out_proj_bias), weights


def _check_inputs(query: Tensor, key: Tensor, value: Tensor, embed_dim: int, heads: int) -> None:
    if query.ndim not in (2, 3) or key.ndim != query.ndim or value.ndim != query.ndim:
        raise AssertionError(
            "query, key and value must all be 2-D (unbatched) or all 3-D (batched), "
            f"but are {query.ndim}-D, {key.ndim}-D and {value.ndim}-D"
        )
    if query.shape[-1] != embed_dim:
        raise AssertionError(
            f"was expecting embedding dimension of {embed_dim}, but got {query.shape[-1]}"
        )
    if embed_dim % heads:
        raise AssertionError(f"embed_dim {embed_dim} not divisible by num_heads {heads}")
    if key.shape[:-1] != value.shape[:-1]:
        raise AssertionError(f"key shape {key.shape} does not match value shape {value.shape}")
