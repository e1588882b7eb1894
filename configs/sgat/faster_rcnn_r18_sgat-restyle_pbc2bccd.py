# SGAT in one command: colour statistics from target images take the place of CycleGAN.
_base_ = "faster_rcnn_r18_sgat_pbc2bccd.py"

restyled = [*_base_.weak, dict(type="Restyle", reference=_base_.target), *_base_.views[-2:]]
train_dataloader = dict(dataset=dict(domains=dict(source=dict(translations=None, pipeline=restyled))))
