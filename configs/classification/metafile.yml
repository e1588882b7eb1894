Collections:
- Name: MAD for classification
  README: configs/classification/README.md
  Paper:
    Title: 'Multi-view Adversarial Discriminator: Mine the Non-causal Factors for Object Detection in Unseen Domains'
Models:
- Name: resnet18_erm_pacs-small
  In Collection: MAD for classification
  Config: configs/classification/resnet18_erm_pacs-small.py
- Name: resnet18_erm_pacs
  In Collection: MAD for classification
  Config: configs/classification/resnet18_erm_pacs.py
- Name: resnet18_erm_vlcs
  In Collection: MAD for classification
  Config: configs/classification/resnet18_erm_vlcs.py
- Name: resnet18_mad-revised_pacs
  In Collection: MAD for classification
  Config: configs/classification/resnet18_mad-revised_pacs.py
- Name: resnet18_mad_pacs-small
  In Collection: MAD for classification
  Config: configs/classification/resnet18_mad_pacs-small.py
- Name: resnet18_mad_pacs
  In Collection: MAD for classification
  Config: configs/classification/resnet18_mad_pacs.py
- Name: resnet18_mad_vlcs
  In Collection: MAD for classification
  Config: configs/classification/resnet18_mad_vlcs.py
