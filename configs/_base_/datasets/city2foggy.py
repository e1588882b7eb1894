# Cityscapes to Foggy Cityscapes as in MAD: the densest fog, groups kept as boxes, 11-point AP.
_base_ = "loaders.py"

classes = ("person", "rider", "car", "truck", "bus", "train", "motor", "bike")
resize = dict(type="Resize", scale=(10000, 600), keep_ratio=True)  # short side 600, no cap
weak = [dict(type="LoadImage"), dict(type="LoadAnnotations"), resize, dict(type="RandomFlip", prob=0.5)]
pack = dict(type="PackDomainInputs")
test_pipeline = [dict(type="LoadImage"), resize, dict(type="PackDetInputs")]

_city = dict(type="CityscapesDomain", root=_base_.data_root + "/cityscapes", classes=classes, groups="keep")
source = dict(_city, split="train", pipeline=[*weak, pack])
target = dict(source, fog=0.02, labelled=False)
_test = dict(_city, split="val", test_mode=True, pipeline=test_pipeline)

train_dataloader = dict(batch_size=2, num_workers=4, dataset=dict(domains=dict(source=source)))
val_dataloader = dict(num_workers=2, dataset=dict(domains=dict(city=_test, foggy=dict(_test, fog=0.02))))
test_dataloader = val_dataloader
val_evaluator = test_evaluator = dict(headline="VOC07")
