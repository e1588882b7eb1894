# SGAT's control: its translated source, strong views and averaging, but no target image in training.
_base_ = "../sgat/faster_rcnn_r18_sgat_pbc2bccd.py"

model = dict(target=None, adversary=None, weighting=None)
train_dataloader = dict(batch_size=2, dataset=dict(domains=dict(target=None)))
