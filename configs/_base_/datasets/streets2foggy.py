# The demo's generated street scenes, clear to foggy. `mmdg demo` writes them, in Cityscapes' layout.
_base_ = "loaders.py"

classes = ("person", "car", "bus")
resize = dict(type="Resize", scale=(256, 128), keep_ratio=True)
weak = [dict(type="LoadImage"), dict(type="LoadAnnotations"), resize, dict(type="RandomFlip", prob=0.5)]
pack = dict(type="PackDomainInputs")
test_pipeline = [dict(type="LoadImage"), resize, dict(type="PackDetInputs")]

_streets = dict(type="CityscapesDomain", root=_base_.data_root + "/streets", classes=classes)
source = dict(_streets, split="train", pipeline=[*weak, pack])
target = dict(source, fog=0.02, labelled=False)
_test = dict(_streets, split="val", test_mode=True, pipeline=test_pipeline)

train_dataloader = dict(batch_size=4, dataset=dict(domains=dict(source=source)))
val_dataloader = dict(batch_size=8, dataset=dict(domains=dict(clear=_test, foggy=dict(_test, fog=0.02))))
test_dataloader = val_dataloader
