# What the shipped Faster R-CNNs share. Each adds its backbone, widths and anchors.


def _assign(positive, negative, least, low_quality):
    return dict(
        type="MaxIoUAssigner",
        pos_iou_thr=positive,
        neg_iou_thr=negative,
        min_pos_iou=least,
        match_low_quality=low_quality,
    )


def _proposals(before_nms, after_nms):
    return dict(
        nms_pre=before_nms, max_per_img=after_nms, nms=dict(type="nms", iou_threshold=0.7), min_bbox_size=0
    )


model = dict(
    type="SingleNetworkDetector",
    detector=dict(
        type="FasterRCNN",
        data_preprocessor=dict(
            type="DetDataPreprocessor",
            mean=[123.675, 116.28, 103.53],
            std=[58.395, 57.12, 57.375],
            bgr_to_rgb=True,
        ),
        rpn_head=dict(
            type="RPNHead",
            anchor_generator=dict(type="AnchorGenerator", ratios=[0.5, 1.0, 2.0], strides=[16]),
            bbox_coder=dict(type="DeltaXYWHBBoxCoder"),
            loss_cls=dict(type="CrossEntropyLoss", use_sigmoid=True),
            loss_bbox=dict(type="L1Loss"),
        ),
        roi_head=dict(
            type="StandardRoIHead",
            bbox_roi_extractor=dict(
                type="SingleRoIExtractor",
                roi_layer=dict(type="RoIAlign", output_size=7, sampling_ratio=0),
                featmap_strides=[16],
            ),
            bbox_head=dict(
                type="Shared2FCBBoxHead",
                bbox_coder=dict(type="DeltaXYWHBBoxCoder", target_stds=[0.1, 0.1, 0.2, 0.2]),
                loss_cls=dict(type="CrossEntropyLoss"),
                loss_bbox=dict(type="L1Loss"),
            ),
        ),
        train_cfg=dict(
            rpn=dict(
                assigner=_assign(0.7, 0.3, 0.3, True),
                sampler=dict(type="RandomSampler", num=256, pos_fraction=0.5, add_gt_as_proposals=False),
                allowed_border=-1,
                pos_weight=-1,
            ),
            rpn_proposal=_proposals(12000, 2000),
            rcnn=dict(
                assigner=_assign(0.5, 0.5, 0.5, False),
                sampler=dict(type="RandomSampler", num=512, pos_fraction=0.25, add_gt_as_proposals=True),
                pos_weight=-1,
            ),
        ),
        test_cfg=dict(
            rpn=_proposals(6000, 1000),
            rcnn=dict(score_thr=0.05, nms=dict(type="nms", iou_threshold=0.5), max_per_img=100),
        ),
    ),
)
