# Adapt: Generalize on a partly restyled source, and self-training for the last 30 % of the run.
_base_ = "../baselines/faster_rcnn_r18_source_photo2graphic.py"

model, custom_hooks, train_dataloader = __import__("mmdg").apply_recipe("adapt", _base_)
