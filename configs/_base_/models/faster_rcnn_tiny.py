# The demo's detector. It learns from scratch, so that nothing is downloaded.
_base_ = "faster_rcnn_r18.py"

model = dict(
    detector=dict(
        backbone=dict(
            base_channels=16, frozen_stages=-1, norm_cfg=dict(type="GN", num_groups=4), init_cfg=None
        ),
        neck=dict(in_channels=[32, 64], out_channels=32),
        rpn_head=dict(in_channels=32, feat_channels=32),
        roi_head=dict(
            bbox_roi_extractor=dict(out_channels=32), bbox_head=dict(in_channels=32, fc_out_channels=128)
        ),
        train_cfg=dict(rpn_proposal=dict(nms_pre=150, max_per_img=100), rcnn=dict(sampler=dict(num=48))),
        test_cfg=dict(rpn=dict(nms_pre=150, max_per_img=60)),
    )
)
