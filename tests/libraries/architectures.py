"""Makes, saves, loads, trains and samples small models of transformers."""

import transformers

import torch

ENCODER = {"hidden_size": 16, "intermediate_size": 24, "num_attention_heads": 2}
ENCODER |= {"num_hidden_layers": 1, "vocab_size": 50}
DECODER = ENCODER | {"num_key_value_heads": 1, "head_dim": 8, "pad_token_id": 0}
SPEECH = {"d_model": 12, "encoder_layers": 1, "decoder_layers": 1, "vocab_size": 50}
SPEECH |= {"num_mel_bins": 8, "max_source_positions": 4, "pad_token_id": 0}
MODELS = {
    "GPT2LMHeadModel": {"n_embd": 16, "n_layer": 1, "n_head": 2, "vocab_size": 50},
    "LlamaForCausalLM": DECODER,
    "MixtralForCausalLM": DECODER | {"num_local_experts": 3},
    "MambaForCausalLM": {"hidden_size": 8, "num_hidden_layers": 1, "vocab_size": 50},
    "BertForMaskedLM": ENCODER,
    "T5ForConditionalGeneration": {"d_model": 16, "d_ff": 24, "num_layers": 1, "vocab_size": 50},
    "ViTForImageClassification": ENCODER | {"image_size": 8, "patch_size": 4},
    "WhisperForConditionalGeneration": SPEECH,
}
ON_THE_GPU = ["LlamaForCausalLM", "MixtralForCausalLM"]


def inputs_for(model):
    tokens = torch.randint(3, 50, (2, 5))
    mask = torch.arange(5) >= torch.tensor([[0], [2]])
    return {
        "input_ids": {"input_ids": tokens, "attention_mask": mask.long(), "labels": tokens},
        "pixel_values": {"pixel_values": torch.randn(2, 3, 8, 8), "labels": tokens[:, 0] % 2},
        "input_features": {"input_features": torch.randn(2, 8, 8), "labels": tokens},
    }[model.main_input_name]


def results_of(model, device):
    torch.manual_seed(0)
    given = {name: tensor.to(device) for name, tensor in inputs_for(model).items()}
    # Dropout and sampling draw PyTorch's numbers only on the CPU.
    is_random = type(model).__name__ not in ON_THE_GPU
    output = model.to(device).train(is_random)(**given)
    output.loss.backward()
    yield "logits", output.logits
    yield from ((name, p.grad) for name, p in model.named_parameters() if p.grad is not None)
    del given["labels"]
    if model.can_generate() and "input_ids" in given:
        yield "beams", model.eval().generate(**given, max_new_tokens=3, num_beams=2)
        if is_random:
            yield "sampled", model.generate(**given, max_new_tokens=3, do_sample=True, top_p=0.9)


def results(side, folder):
    """The real side runs first, and writes the weights that both then load."""
    for name, sizes in MODELS.items():
        kind = getattr(transformers, name)
        torch.manual_seed(0)
        kind(kind.config_class(**sizes, decoder_start_token_id=0)).save_pretrained(
            folder / side / name
        )
        device = "cuda" if side == "ours" and name in ON_THE_GPU else "cpu"
        for label, tensor in results_of(kind.from_pretrained(folder / "real" / name), device):
            yield f"{name} {label}", tensor
