# Photographs larger than a CORF cell, on the paper's optimiser.
notebook: train
parameters:
  dataset: imagenette
  image_size: 96
  epochs: 15
  warmup_epochs: 5  # an epoch is 59 steps here, and the warm-up on CIFAR is 312
  batch_size: 128
  learning_rate: 0.2
  recalibrate: false
  smallest_crop: 0.08
grids:
  - model: [resnet18, two_tower, pixel_two_tower]
