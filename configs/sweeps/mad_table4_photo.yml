# The row of MAD's Table 4 that trains on photos, with the revised settings. Choose others with mad_table4_photo_tuning.yml.
title: MAD's Table 4, PACS from photo, with the revised settings
seeds: [0, 1, 2]
config: ../classification/resnet18_mad-revised_pacs.py
options: {train_cfg.max_iters: 250, param_scheduler.MultiStepLR.milestones: [200]}
scores: [art_painting/accuracy, cartoon/accuracy, sketch/accuracy]
rows:
  ERM: {config: ../classification/resnet18_erm_pacs.py}
  ERM + SCG: {options: {model.adversary: null}}
  DANN + SCG: {options: {model.adversary: {num_views: 1, encoder: false, consistency: 0}}}
  MAD: {}
