import pytest

PROGRAM = """
import torch, torchaudio, torchvision
from torchvision.transforms import v2
torch.manual_seed(0)
image = v2.RandomResizedCrop(12)(torchvision.tv_tensors.Image(torch.rand(3, 20, 20)))
model = torchvision.models.VisionTransformer(12, 4, 1, 2, 8, 8).eval().to(device)
features = model.encoder(torch.rand(1, 10, 8).to(device))
sound = torchaudio.functional.highpass_biquad(torch.rand(1, 500).to(device), 8000, 300)
mel = torchaudio.transforms.MelSpectrogram(8000, 128, n_mels=4).to(device)(sound)
result = [x for each in (image[0, 0], features[0, 0], mel[0, 2]) for x in each.tolist()]
"""


def test_both_libraries_run_offline_and_without_pillow(real_vision, real_audio, kernel):
    exec(PROGRAM, expected := {"device": "cpu"})
    found = kernel.value(f"device = 'cuda'\n{PROGRAM}\nresult")
    assert found == pytest.approx(expected["result"], rel=1e-3, abs=1e-5)
    versions = "[__import__('importlib.metadata').metadata.version(n) for n in names]"
    assert kernel.value(f"names = 'torchvision', 'torchaudio'\n{versions}") == ["0.28.0", "2.11.1"]
