# SGAT for two CPU cores. Fill `translations` with `mmdg translate` first.
_base_ = "../baselines/faster_rcnn_r18_adaptive-teacher_pbc2bccd.py"

model = dict(weighting=dict(type="DensityRatioLoss", momentum=0.9, delay=50))
train_dataloader = dict(
    dataset=dict(domains=dict(source=dict(translations="work_dirs/translations/pbc2bccd")))
)
