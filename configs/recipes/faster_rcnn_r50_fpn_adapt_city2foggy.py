# Adapt: Generalize on a partly restyled source, and self-training for the last 30 % of the run.
# Sized for one 24 GB GPU. It has not been trained.
_base_ = "../baselines/faster_rcnn_r50_fpn_source_city2foggy.py"

model, custom_hooks, train_dataloader = __import__("mmdg").apply_recipe("adapt", _base_)
