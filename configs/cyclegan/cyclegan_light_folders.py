"""A CycleGAN for the CPU, for colour, contrast and sharpness: set MMDG_SOURCE and MMDG_TARGET."""

_base_ = ["cyclegan_r9_folders.py"]

model = dict(
    generator=dict(type="LightGenerator"),
    discriminator=dict(width=16, norm=False),
    crop_size=80,
    cycle_weight=2.0,  # a blur cannot be undone, so a strong cycle loss forbids it
    identity_weight=0.0,
)

# No resizing: the generator learns at the scale at which it will translate.
pipeline = [
    dict(type="LoadImage"),
    dict(type="RandomCrop", crop_size=(80, 80), allow_negative_crop=True),
    dict(type="Pad", size=(80, 80), padding_mode="reflect"),
    dict(type="RandomFlip", prob=0.5),
    dict(type="PackDomainInputs"),
]
train_dataloader = dict(
    batch_size=6,
    num_workers=1,
    dataset=dict(domains=dict(source=dict(pipeline=pipeline), target=dict(pipeline=pipeline))),
)

train_cfg = dict(max_iters=4000)
# Without normalisation, the discriminator can blow up at twice this rate.
optim_wrapper = dict(optimizer=dict(lr=5e-4, betas=(0.5, 0.99)))
param_scheduler = [dict(type="LinearLR", start_factor=1, end_factor=0, begin=2000, end=4000, by_epoch=False)]
default_hooks = dict(checkpoint=dict(interval=500))
custom_hooks = [dict(type="SampleSheetHook", interval=500)]
