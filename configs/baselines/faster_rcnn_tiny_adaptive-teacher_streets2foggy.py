# Adaptive Teacher: mutual learning and an adversary. SGAT adds translation and density-ratio weights.
_base_ = "faster_rcnn_tiny_source_streets2foggy.py"

model = dict(
    type="TeacherStudentDetector",
    warmup_steps=600,
    pseudo_weight=1.0,
    threshold=0.8,
    adversary=dict(type="DomainDiscriminator", loss_weight=0.1),
)
custom_hooks = [dict(type="EMATeacherHook", momentum=0.99), dict(type="PseudoLabelHook")]

# At this size a patch of noise would cover whole objects.
views = [*_base_.weak, dict(type="StrongView", blur_sigma=(0.1, 1.0), erasures=[]), _base_.pack]
train_dataloader = dict(
    dataset=dict(domains=dict(source=dict(pipeline=views), target=dict(_base_.target, pipeline=views)))
)
