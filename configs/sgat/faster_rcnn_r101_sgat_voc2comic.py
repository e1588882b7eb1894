# SGAT with the paper's settings. The detector learns VOC's 20 classes, and is scored on this set's six.
_base_ = "faster_rcnn_r101_sgat_voc2clipart.py"

_domains = dict(source=dict(translations="work_dirs/translations/voc2comic"), target=dict(name="comic"))
train_dataloader = dict(dataset=dict(domains=_domains))
val_dataloader = dict(dataset=dict(domains=dict(_delete_=True, comic=dict(_base_.test_set, name="comic"))))
test_dataloader = val_dataloader
