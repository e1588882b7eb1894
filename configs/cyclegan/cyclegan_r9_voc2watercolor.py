"""The paper's CycleGAN, from VOC 2007 and 2012 trainval to Watercolor2k's training images."""

_base_ = ["cyclegan_r9_voc2clipart.py"]

train_dataloader = dict(dataset=dict(domains=dict(target=dict(name="watercolor"))))
