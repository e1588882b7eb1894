# Blood smears from one laboratory (pbc) to another (bccd), from TXL-PBC.
_base_ = "loaders.py"

classes = ("WBC", "RBC", "Platelets")
resize = dict(type="Resize", scale=(256, 256), keep_ratio=True)
weak = [dict(type="LoadImage"), dict(type="LoadAnnotations"), resize, dict(type="RandomFlip", prob=0.5)]
pack = dict(type="PackDomainInputs")
test_pipeline = [dict(type="LoadImage"), resize, dict(type="PackDetInputs")]

_blood = dict(type="TxlPbcDomain", root=_base_.data_root + "/TXL_PBC", classes=classes)
source = dict(_blood, lab="pbc", split="train", pipeline=[*weak, pack])
target = dict(source, lab="bccd", labelled=False)
_test = dict(_blood, split="test", test_mode=True, pipeline=test_pipeline)

train_dataloader = dict(batch_size=4, dataset=dict(domains=dict(source=source)))
val_dataloader = dict(dataset=dict(domains=dict(pbc=dict(_test, lab="pbc"), bccd=dict(_test, lab="bccd"))))
test_dataloader = val_dataloader
