# How every benchmark is loaded and scored. Each adds its domains and its batch size.
data_root = __import__("os").getenv("MMDG_DATA", "data")

train_dataloader = dict(
    num_workers=0,
    sampler=dict(type="DefaultSampler"),
    batch_sampler=dict(type="DomainBatchSampler"),
    dataset=dict(type="DomainMix"),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(type="DomainMix"),
)
test_dataloader = val_dataloader.copy()
val_evaluator = dict(type="DomainMetric")
test_evaluator = dict(type="DomainMetric")
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
