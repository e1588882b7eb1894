# Adapt as `mmdg adapt` trains it: a warm-up, then self-training on mosaics around the pseudo-labels.
_base_ = "../baselines/faster_rcnn_r18_source_pbc2bccd.py"

model, custom_hooks, train_dataloader = __import__("mmdg").apply_recipe("adapt", _base_)
