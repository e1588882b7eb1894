# MAD's detector.
_base_ = "faster_rcnn.py"

pretrained = "hf://timm/vgg16.tv_in1k"
model = dict(
    detector=dict(
        backbone=dict(type="VGG16", frozen_stages=2, pretrained=pretrained),
        rpn_head=dict(
            in_channels=512,
            feat_channels=512,
            anchor_generator=dict(scales=[4, 8, 16, 32]),
            loss_bbox=dict(type="SmoothL1Loss", beta=1 / 9),
        ),
        roi_head=dict(
            bbox_roi_extractor=dict(out_channels=512),
            bbox_head=dict(type="VGG16BBoxHead", pretrained=pretrained, loss_bbox=dict(type="SmoothL1Loss")),
        ),
        train_cfg=dict(rpn=dict(allowed_border=0), rcnn=dict(sampler=dict(num=256))),
        test_cfg=dict(rpn=dict(max_per_img=300), rcnn=dict(score_thr=0.0, nms=dict(iou_threshold=0.3))),
    )
)
