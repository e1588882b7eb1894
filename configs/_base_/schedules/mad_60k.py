# MAD's ten epochs. Its authors add two images' losses where MMDetection averages them, so their rate of
# 0.002, decay of 5e-4 and clip of 10 equal these.
train_cfg = dict(type="DomainTrainLoop", max_iters=59500, val_interval=5950)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="SGD", lr=0.004, momentum=0.9, weight_decay=2.5e-4),
    clip_grad=dict(max_norm=5),
)
param_scheduler = [dict(type="MultiStepLR", milestones=[35700], by_epoch=False)]
