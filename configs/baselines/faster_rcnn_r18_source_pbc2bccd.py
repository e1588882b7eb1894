# Source-only: the detector that every method on this pair starts from and is compared with.
_base_ = [
    "../_base_/models/faster_rcnn_r18.py",
    "../_base_/datasets/pbc2bccd.py",
    "../_base_/schedules/adamw_600.py",
    "../_base_/runtime.py",
]

model = dict(detector=dict(roi_head=dict(bbox_head=dict(num_classes=len(_base_.classes)))))
