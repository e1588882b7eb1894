"""The paper's CycleGAN on two image folders: set MMDG_SOURCE and MMDG_TARGET."""

_base_ = ["../_base_/runtime.py"]

source_folder = __import__("os").getenv("MMDG_SOURCE", "data/source")
target_folder = __import__("os").getenv("MMDG_TARGET", "data/target")

model = dict(type="CycleGAN")

pipeline = [
    dict(type="LoadImage"),
    dict(type="Resize", scale=(286, 286), interpolation="bicubic"),
    dict(type="RandomCrop", crop_size=(256, 256), allow_negative_crop=True),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDomainInputs"),
]
train_dataloader = dict(
    batch_size=2,  # one image of each domain
    num_workers=2,
    sampler=dict(type="DefaultSampler"),
    batch_sampler=dict(type="DomainBatchSampler"),
    dataset=dict(
        type="DomainMix",
        domains=dict(
            source=dict(type="ImageFolderDomain", root=source_folder, pipeline=pipeline),
            target=dict(type="ImageFolderDomain", root=target_folder, pipeline=pipeline),
        ),
    ),
)

# For 1,000 images this is the paper's schedule: 100 epochs at the full rate, and 100 down to zero.
train_cfg = dict(type="DomainTrainLoop", max_iters=200_000)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="Adam", lr=2e-4, betas=(0.5, 0.999)))
param_scheduler = [
    dict(type="LinearLR", start_factor=1, end_factor=0, begin=100_000, end=200_000, by_epoch=False)
]
default_hooks = dict(checkpoint=dict(interval=5000))
custom_hooks = [dict(type="SampleSheetHook", interval=5000)]
