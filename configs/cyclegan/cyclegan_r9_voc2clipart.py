"""The paper's CycleGAN, from VOC 2007 and 2012 trainval to Clipart1k's training images."""

_base_ = ["cyclegan_r9_folders.py"]

data_root = __import__("os").getenv("MMDG_DATA", "data")
source = dict(type="PascalVocDomain", root=f"{data_root}/VOCdevkit", labelled=False)
target = dict(type="ArtDomain", root=data_root, name="clipart", split="train", labelled=False)
train_dataloader = dict(dataset=dict(domains=dict(source=source, target=target)))
