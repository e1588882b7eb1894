"""The light CycleGAN, from one laboratory's blood smears to another's."""

_base_ = ["cyclegan_light_folders.py"]

data_root = __import__("os").getenv("MMDG_DATA", "data")
smears = dict(type="TxlPbcDomain", root=f"{data_root}/TXL_PBC", split="train", labelled=False)
# At this size bccd's cells are as large as pbc's, so the generator has no reason to redraw them.
shrink = dict(type="Resize", scale=(440, 330))
source = dict(smears, lab="pbc")
target = dict(smears, lab="bccd", pipeline=[_base_.pipeline[0], shrink, *_base_.pipeline[1:]])
train_dataloader = dict(dataset=dict(domains=dict(source=source, target=target)))
