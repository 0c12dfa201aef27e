import numpy as np

import tablab.torch as ours


def random_boxes(torch, count):
    corners = torch.rand(count, 2) * 10
    return torch.cat([corners, corners + torch.rand(count, 2) * 8], 1)


def test_areas_overlaps_and_the_frozen_norm(assert_same_vision):
    def program(torch, vision):
        first, second = random_boxes(torch, 5), random_boxes(torch, 3)
        trained, frozen = torch.nn.BatchNorm2d(2), vision.ops.misc.FrozenBatchNorm2d(2)
        trained(torch.randn(4, 2, 3, 3) + 1)
        frozen.load_state_dict(trained.state_dict())
        areas = [vision.ops.box_area(boxes) for boxes in (first, (first * 20).short())]
        return areas, vision.ops.box_iou(first, second), frozen(torch.rand(1, 2, 2, 2)), str(frozen)

    assert_same_vision(program)


def test_suppression_keeps_a_box_unless_a_better_kept_one_of_its_group_covers_it(our_vision):
    ops = our_vision.ops
    ours.manual_seed(0)
    boxes, scores, groups = random_boxes(ours, 60), ours.rand(60), ours.randint(2, (60,))
    covers = (ops.box_iou(boxes, boxes) > 0.2).numpy() & (scores[:, None] > scores).numpy()
    for kept, rivals in [
        (ops.nms(boxes, scores, 0.2), covers),
        (ops.batched_nms(boxes, scores, groups, 0.2), covers & (groups[:, None] == groups).numpy()),
    ]:
        assert sorted(kept.tolist()) == np.flatnonzero(~rivals[kept.numpy()].any(0)).tolist()
        assert (scores[kept].diff() < 0).all() and len(kept) < 60
