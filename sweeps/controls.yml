# Is the gain the head's, or only the resolution that the baseline's stem throws away?
notebook: train
grids:
  - {dataset: cifar10, model: resnet18_head, seed: [0, 1, 2]}
  - {dataset: cifar100, model: resnet18_head}
  - {dataset: cifar10, model: single, backbone: resnet18_cifar}
