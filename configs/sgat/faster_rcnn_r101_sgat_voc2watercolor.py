# SGAT with the paper's settings. The detector learns VOC's 20 classes, and is scored on this set's six.
_base_ = "faster_rcnn_r101_sgat_voc2clipart.py"

_domains = dict(
    source=dict(translations="work_dirs/translations/voc2watercolor"), target=dict(name="watercolor")
)
train_dataloader = dict(dataset=dict(domains=_domains))
val_dataloader = dict(
    dataset=dict(domains=dict(_delete_=True, watercolor=dict(_base_.test_set, name="watercolor")))
)
test_dataloader = val_dataloader
