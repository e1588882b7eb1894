# MAD for two CPU cores, from one laboratory's blood smears to another's.
_base_ = "../baselines/faster_rcnn_r18_source_pbc2bccd.py"

model = dict(adversary=dict(type="MultiViewDomainClassifier", num_views=3, loss_weight=0.1))

# Half of each batch is original and half is generated, drawn independently.
generated = dict(
    _base_.source, pipeline=[*_base_.weak, dict(type="SpuriousCorrelationsGenerator"), _base_.pack]
)
train_dataloader = dict(dataset=dict(domains=dict(generated=generated)))
