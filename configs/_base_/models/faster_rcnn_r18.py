# A detector for two CPU cores and images of about 256 px: ResNet-18 to layer3 and a 64-channel FPN.
_base_ = "faster_rcnn.py"

model = dict(
    detector=dict(
        backbone=dict(
            type="ResNet",
            depth=18,
            num_stages=3,
            strides=(1, 2, 2),
            dilations=(1, 1, 1),
            out_indices=(1, 2),
            frozen_stages=1,
            init_cfg=dict(type="Pretrained", checkpoint="hf://timm/resnet18.tv_in1k"),
        ),
        neck=dict(type="FPN", in_channels=[128, 256], out_channels=64, num_outs=3),
        rpn_head=dict(
            in_channels=64, feat_channels=64, anchor_generator=dict(scales=[3], strides=[8, 16, 32])
        ),
        roi_head=dict(
            bbox_roi_extractor=dict(
                roi_layer=dict(output_size=5, sampling_ratio=1), out_channels=64, featmap_strides=[8, 16]
            ),
            bbox_head=dict(in_channels=64, roi_feat_size=5, fc_out_channels=256),
        ),
        train_cfg=dict(rpn_proposal=dict(nms_pre=300, max_per_img=200), rcnn=dict(sampler=dict(num=128))),
        test_cfg=dict(rpn=dict(nms_pre=300, max_per_img=150)),
    )
)
