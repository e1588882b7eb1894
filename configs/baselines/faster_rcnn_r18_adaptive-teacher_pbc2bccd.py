# Adaptive Teacher: mutual learning and an adversary. SGAT adds translation and density-ratio weights.
_base_ = "faster_rcnn_r18_source_pbc2bccd.py"

model = dict(
    type="TeacherStudentDetector",
    warmup_steps=300,
    pseudo_weight=1.0,
    threshold=0.5,  # after so short a warm-up, the paper's 0.8 leaves most platelets unlabelled
    adversary=dict(type="DomainDiscriminator", loss_weight=0.1),
)
custom_hooks = [dict(type="EMATeacherHook", momentum=0.99), dict(type="PseudoLabelHook")]

views = [*_base_.weak, dict(type="StrongView", blur_sigma=(0.1, 1.0)), _base_.pack]
train_dataloader = dict(
    dataset=dict(domains=dict(source=dict(pipeline=views), target=dict(_base_.target, pipeline=views)))
)
