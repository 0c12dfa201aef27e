"""transformers, peft, diffusers, Lightning and datasets give what they give on PyTorch."""

import numpy as np
import pytest
from safetensors.numpy import load_file

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("ours", ["ours", "no_gpu"])
def test_outputs_gradients_tokens_and_trained_weights(folder, ours):
    expected, actual = (dict(np.load(folder / f"{side}.npz")) for side in ("real", ours))
    assert actual.keys() == expected.keys()
    for label in expected.keys() - {"library"}:
        slack = 1e-5 * np.abs(expected[label]).max() + 1e-7
        np.testing.assert_allclose(
            actual[label], expected[label], 0, slack, True, label, strict=True
        )


def test_a_seeded_model_is_saved_with_the_same_weights(folder):
    files = sorted((folder / "real").glob("*/model.safetensors"))
    assert len(files) == 8
    for file in files:
        expected = load_file(file)
        actual = load_file(folder / "ours" / file.parent.name / file.name)
        assert actual.keys() == expected.keys()
        for name, wanted in expected.items():
            np.testing.assert_allclose(actual[name], wanted, 1e-5, 1e-5, err_msg=name, strict=True)
