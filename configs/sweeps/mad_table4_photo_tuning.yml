# Settings for mad_table4_photo.yml, scored on a held-back quarter of each target.
title: MAD's settings, on held-back images of PACS
seeds: [0]
config: ../classification/resnet18_mad-revised_pacs.py
options:
  train_cfg.max_iters: 250
  param_scheduler.MultiStepLR.milestones: [200]
  custom_imports.imports: [mmdg, mmdg.datasets.held_back]
  test_dataloader.dataset.type: HeldBackDomains
scores: [art_painting/accuracy, cartoon/accuracy, sketch/accuracy]
rows:
  ERM: {config: ../classification/resnet18_erm_pacs.py}
  SCG's strength:
    options: {model.adversary: null}
    vary: {train_dataloader.dataset.domains.generated.pipeline.SpuriousCorrelationsGenerator.strength: [0.5, 1]}
  Reversal: {vary: {model.adversary.reversal: [0.1, 1, 3]}}
