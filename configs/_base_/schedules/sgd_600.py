# For the ResNet-18 detector. Every method gets the same number of steps.
train_cfg = dict(type="DomainTrainLoop", max_iters=600)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=1e-4),
    clip_grad=dict(max_norm=10),
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.02, by_epoch=False, end=50),
    dict(type="MultiStepLR", milestones=[520], by_epoch=False),
]
