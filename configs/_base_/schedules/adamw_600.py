# For the ResNet-18 detector. Every method gets the same number of steps. With SGD, half of them are too
# few to warm a teacher up: it labels no rare class, and the student then learns those as background.
train_cfg = dict(type="DomainTrainLoop", max_iters=600)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-3, weight_decay=0.02),
    paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.2))),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, by_epoch=False, end=50),
    dict(type="MultiStepLR", milestones=[520], by_epoch=False),
]
