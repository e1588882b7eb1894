# SGAT in `mmdg demo`, with colour statistics from target images in place of CycleGAN.
_base_ = "../baselines/faster_rcnn_tiny_adaptive-teacher_streets2foggy.py"

model = dict(weighting=dict(type="DensityRatioLoss", momentum=0.9, delay=50))
restyled = [*_base_.weak, dict(type="Restyle", reference=_base_.target, prob=0.5), *_base_.views[-2:]]
train_dataloader = dict(dataset=dict(domains=dict(source=dict(pipeline=restyled))))
