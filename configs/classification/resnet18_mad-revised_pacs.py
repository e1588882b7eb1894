# MAD for classification, with the revised settings of docs/methods.md and a stronger reversal.
_base_ = "resnet18_mad_pacs.py"

model = dict(adversary=dict(__import__("mmdg.recipes").recipes.REVISED_MVDC, reversal=1.0))
custom_hooks = [dict(type="AdversaryHook")]

scg = [*_base_.weak, dict(__import__("mmdg.recipes").recipes.REVISED_SCG), _base_.pack]
train_dataloader = dict(dataset=dict(domains=dict(generated=dict(pipeline=scg))))
