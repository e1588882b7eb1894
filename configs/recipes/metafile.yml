Collections:
- Name: Recipes
  README: configs/recipes/README.md
Models:
- Name: faster_rcnn_dinov2s_generalize_photo2graphic
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_dinov2s_generalize_photo2graphic.py
- Name: faster_rcnn_r18_adapt_pbc2bccd
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r18_adapt_pbc2bccd.py
- Name: faster_rcnn_r18_adapt_photo2graphic
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r18_adapt_photo2graphic.py
- Name: faster_rcnn_r18_generalize_pbc2bccd
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r18_generalize_pbc2bccd.py
- Name: faster_rcnn_r18_generalize_photo2graphic
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r18_generalize_photo2graphic.py
- Name: faster_rcnn_r18_labelled-by-dinov2s_photo2graphic
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r18_labelled-by-dinov2s_photo2graphic.py
- Name: faster_rcnn_r50_fpn_adapt_city2foggy
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r50_fpn_adapt_city2foggy.py
- Name: faster_rcnn_r50_fpn_adapt_voc2clipart
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r50_fpn_adapt_voc2clipart.py
- Name: faster_rcnn_r50_fpn_generalize_city2foggy
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r50_fpn_generalize_city2foggy.py
- Name: faster_rcnn_r50_fpn_generalize_voc2clipart
  In Collection: Recipes
  Config: configs/recipes/faster_rcnn_r50_fpn_generalize_voc2clipart.py
