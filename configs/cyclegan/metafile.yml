Collections:
  - Name: CycleGAN
    README: configs/cyclegan/README.md
    Paper:
      Title: Unpaired Image-to-Image Translation using Cycle-Consistent Adversarial Networks
      URL: https://arxiv.org/abs/1703.10593

Models:
  - Name: cyclegan_light_folders
    In Collection: CycleGAN
    Config: configs/cyclegan/cyclegan_light_folders.py
  - Name: cyclegan_light_pbc2bccd
    In Collection: CycleGAN
    Config: configs/cyclegan/cyclegan_light_pbc2bccd.py
  - Name: cyclegan_r9_folders
    In Collection: CycleGAN
    Config: configs/cyclegan/cyclegan_r9_folders.py
  - Name: cyclegan_r9_voc2clipart
    In Collection: CycleGAN
    Config: configs/cyclegan/cyclegan_r9_voc2clipart.py
  - Name: cyclegan_r9_voc2comic
    In Collection: CycleGAN
    Config: configs/cyclegan/cyclegan_r9_voc2comic.py
  - Name: cyclegan_r9_voc2watercolor
    In Collection: CycleGAN
    Config: configs/cyclegan/cyclegan_r9_voc2watercolor.py
