default_scope = "mmdet"
custom_imports = dict(imports=["mmdg"])
randomness = dict(seed=0)

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50, log_metric_by_epoch=False),
    checkpoint=dict(type="SafeCheckpointHook", interval=1000, max_keep_ckpts=3),
    visualization=dict(type="DetVisualizationHook"),
)
# The log shows these values as means over the last 50 iterations.
log_processor = dict(
    by_epoch=False, window_size=50, mean_pattern=r".*(loss|time|grad_norm|acc|pseudo|weight).*"
)
visualizer = dict(type="DetLocalVisualizer", vis_backends=[dict(type="LocalVisBackend")], name="visualizer")
env_cfg = dict(mp_cfg=dict(mp_start_method="fork", opencv_num_threads=0), dist_cfg=dict(backend="nccl"))

load_from = None
resume = False
