# SGAT's detector: ResNet-101 to layer3, with frozen batch norm.
_base_ = "faster_rcnn.py"

model = dict(
    detector=dict(
        backbone=dict(
            type="ResNet",
            depth=101,
            num_stages=3,
            strides=(1, 2, 2),
            dilations=(1, 1, 1),
            out_indices=(2,),
            frozen_stages=1,
            norm_cfg=dict(type="BN", requires_grad=False),
            init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet101.tv_in1k"),
        ),
        rpn_head=dict(in_channels=1024, feat_channels=1024, anchor_generator=dict(scales=[2, 4, 8, 16, 32])),
        roi_head=dict(bbox_roi_extractor=dict(out_channels=1024), bbox_head=dict(in_channels=1024)),
    )
)
