"""from_0_1.pt was saved by tablab 0.1, with what each of its functions then gave."""

import io
from pathlib import Path

import tablab.torch as torch
from support.libraries import as_in_the_kernel


def saved_again(value):
    torch.save(value, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()), weights_only=False)


@as_in_the_kernel()
def test_models_transforms_and_data_sets_that_were_saved_whole_still_work(our_vision):
    first = torch.load(Path(__file__).with_name("from_0_1.pt"), weights_only=False)
    for stored in (first, saved_again(first)):
        assert len(stored["functions"]) == 8
        for name, function in stored["functions"].items():
            torch.manual_seed(1)
            result = function(stored["x"][0] if name in ("v1", "v2") else stored["x"])
            torch.testing.assert_close(result, stored["results"][name], msg=name)
        image, label = stored["dataset"][0]
        torch.testing.assert_close(image, torch.full((3, 32, 32), 0.2))
        assert (label, stored["dataset"].class_to_idx) == (1, {"a": 0, "b": 1})
        assert stored["weights"] is our_vision.models.ResNet50_Weights.IMAGENET1K_V2
        assert type(stored["image"]) is our_vision.tv_tensors.Image
