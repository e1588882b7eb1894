"""mmcv's operators against plain versions. On either stack, so the two agree with each other."""

import math
import subprocess
import sys
from importlib import import_module

import pytest
import torch
from mmcv import ops
from mmcv.ops import multi_scale_deform_attn as deformable

served = pytest.mark.skipif(
    not import_module("mmcv._ext").__file__.endswith(".py"), reason="mmcv is compiled"
)


def plain_nms(boxes, scores, threshold, offset):
    def area(x1, y1, x2, y2):
        return max(x2 - x1 + offset, 0) * max(y2 - y1 + offset, 0)

    def iou(a, b):
        both = area(max(a[0], b[0]), max(a[1], b[1]), min(a[2], b[2]), min(a[3], b[3]))
        return both / (area(*a) + area(*b) - both)

    kept = []
    for i in scores.argsort(descending=True).tolist():
        if all(iou(boxes[i].tolist(), boxes[k].tolist()) <= threshold for k in kept):
            kept.append(i)
    return kept


@pytest.mark.parametrize("offset", [0, 1])
def test_nms(offset):
    torch.manual_seed(0)
    corners = torch.rand(120, 2) * 20
    boxes, scores = torch.cat([corners, corners + 2 + torch.rand(120, 2) * 9], 1), torch.rand(120)
    assert ops.nms(boxes, scores, 0.4, offset)[1].tolist() == plain_nms(boxes, scores, 0.4, offset)


def plain_roi_align(features, roi, size, scale, ratio, aligned):
    x1, y1, x2, y2 = (roi[1:] * scale - 0.5 * aligned).tolist()

    def weights(start, end, cells):
        count = ratio or math.ceil((end - start) / size)
        points = start + (torch.arange(size * count) + 0.5) * (end - start) / (size * count)
        tents = (1 - (points[:, None] - torch.arange(cells)).abs()).clamp(min=0)
        return tents.view(size, count, cells).mean(dim=1)

    return weights(y1, y2, features.shape[2]) @ features[int(roi[0])] @ weights(x1, x2, features.shape[3]).T


@pytest.mark.parametrize(("ratio", "aligned"), [(0, True), (2, True), (2, False)])
def test_roi_align_values_and_gradients(ratio, aligned):
    torch.manual_seed(0)
    features = torch.randn(2, 3, 12, 14, requires_grad=True)
    rois = torch.tensor([[0, 2.5, 3, 19, 15.5], [1, 4, 2, 11, 20], [1, 1.5, 1.5, 25, 9]])
    found = ops.RoIAlign(3, 0.5, ratio, aligned=aligned)(features, rois)
    wanted = torch.stack([plain_roi_align(features, roi, 3, 0.5, ratio, aligned) for roi in rois])
    upstream = torch.randn_like(found)
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(out, features, upstream) for out in (found, wanted)))


@served
def test_focal_loss_values_and_gradients():
    torch.manual_seed(0)
    logits, labels = torch.randn(6, 3, requires_grad=True), torch.tensor([0, 1, 2, 3, 3, 1])
    p, positive = logits.sigmoid(), labels[:, None] == torch.arange(3)
    wanted = torch.where(positive, -0.25 * (1 - p) ** 2 * p.log(), -0.75 * p**2 * (1 - p).log())
    found = ops.sigmoid_focal_loss(logits, labels, 2.0, 0.25, None, "none")
    upstream = torch.randn_like(found)
    torch.testing.assert_close(found, wanted)
    torch.testing.assert_close(*(torch.autograd.grad(out, logits, upstream) for out in (found, wanted)))


@served
def test_deformable_attention_as_a_gpu_calls_it():
    torch.manual_seed(0)
    shapes, starts = torch.tensor([[4, 3], [2, 2]]), torch.tensor([0, 12])
    inputs = [
        torch.rand(size, requires_grad=True) for size in [(1, 16, 2, 4), (1, 5, 2, 2, 3, 2), (1, 5, 2, 2, 3)]
    ]
    found = deformable.MultiScaleDeformableAttnFunction.apply(inputs[0], shapes, starts, *inputs[1:], 64)
    wanted = deformable.multi_scale_deformable_attn_pytorch(inputs[0], shapes, *inputs[1:])
    torch.testing.assert_close(*(torch.autograd.grad(out.square().sum(), inputs) for out in (found, wanted)))


@served
def test_an_operator_that_is_not_served_names_itself_and_the_fix():
    with pytest.raises(NotImplementedError, match=r"softnms needs a compiled mmcv.*install"):
        ops.soft_nms(torch.tensor([[0, 0, 1, 1.0]]), torch.ones(1))


def test_python_starts_with_the_finder_last_and_nothing_heavy(tmp_path):
    code = "import sys; print([getattr(f, '__name__', '') for f in sys.meta_path], *sys.modules)"
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert output.index("PathFinder") < output.index("OperatorFinder")
    assert not {"torch", "mmdg", "mmcv"} & set(output.split())
