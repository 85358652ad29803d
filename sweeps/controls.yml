# Is the gain the head's, or only the resolution that the baseline's stem throws away?
notebook: train
parameters:
  dataset: cifar10
grids:
  - model: resnet18_head
  - {model: single, backbone: resnet18_cifar}
