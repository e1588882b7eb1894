# For the demo's detector, which learns from scratch.
train_cfg = dict(type="DomainTrainLoop", max_iters=1000)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="AdamW", lr=0.003, weight_decay=0.02), clip_grad=dict(max_norm=5)
)
param_scheduler = [
    dict(type="LinearLR", start_factor=0.05, by_epoch=False, end=30),
    dict(type="MultiStepLR", milestones=[850], by_epoch=False),
]
