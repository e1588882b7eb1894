Collections:
- Name: SGAT
  README: configs/sgat/README.md
Models:
- Name: faster_rcnn_r101_sgat_voc2clipart
  In Collection: SGAT
  Config: configs/sgat/faster_rcnn_r101_sgat_voc2clipart.py
- Name: faster_rcnn_r101_sgat_voc2comic
  In Collection: SGAT
  Config: configs/sgat/faster_rcnn_r101_sgat_voc2comic.py
- Name: faster_rcnn_r101_sgat_voc2watercolor
  In Collection: SGAT
  Config: configs/sgat/faster_rcnn_r101_sgat_voc2watercolor.py
- Name: faster_rcnn_r18_sgat-online_pbc2bccd
  In Collection: SGAT
  Config: configs/sgat/faster_rcnn_r18_sgat-online_pbc2bccd.py
- Name: faster_rcnn_r18_sgat-restyle_pbc2bccd
  In Collection: SGAT
  Config: configs/sgat/faster_rcnn_r18_sgat-restyle_pbc2bccd.py
- Name: faster_rcnn_r18_sgat_pbc2bccd
  In Collection: SGAT
  Config: configs/sgat/faster_rcnn_r18_sgat_pbc2bccd.py
- Name: faster_rcnn_tiny_sgat_streets2foggy
  In Collection: SGAT
  Config: configs/sgat/faster_rcnn_tiny_sgat_streets2foggy.py
