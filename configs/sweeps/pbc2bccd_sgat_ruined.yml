# What ruined translations cost, and how much of that the weights recover. Fill work_dirs/translations/pbc2bccd, then:
#   python tools/ruin_translations.py write configs/sgat/faster_rcnn_r18_sgat_pbc2bccd.py work_dirs/translations/ruined
title: SGAT with 30 % ruined translations, pbc to bccd
seeds: [0, 1, 2]
config: ../sgat/faster_rcnn_r18_sgat_pbc2bccd.py
scores: [bccd/AP50, bccd/AP]
rows:
  Intact without weights: {options: {model.weighting: null}}
  Intact: {}
  Ruined:
    options: &ruined {train_dataloader.dataset.domains.source.translations: work_dirs/translations/ruined}
  Ruined without weights: {options: {<<: *ruined, model.weighting: null}}
  Ruined with weights from the pixels:
    options: {<<: *ruined, model.weighting: {discriminator: {type: PixelDiscriminator}, clip: [0.1, 1]}}
