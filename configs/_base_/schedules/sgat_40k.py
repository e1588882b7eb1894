# SGAT's 20,000 warm-up and 20,000 mutual steps at a constant rate.
train_cfg = dict(type="DomainTrainLoop", max_iters=40000, val_interval=4000)
optim_wrapper = dict(
    type="OptimWrapper", optimizer=dict(type="SGD", lr=0.01, momentum=0.9, weight_decay=1e-4)
)
param_scheduler = [dict(type="LinearLR", start_factor=0.001, by_epoch=False, end=1000)]
