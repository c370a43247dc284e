# torchvision's AlexNet: one tower, no LRN. For the network of the paper, see alexnet_2012.
name: AlexNet
description: AlexNet (torchvision)
input: 224x224x3
layout: hwc
vars: {classes: 1000}
layers:
  - conv 64 11 stride=4 padding=2 activation=relu
  - maxpool 3 stride=2
  - conv 192 5 padding=2 activation=relu
  - maxpool 3 stride=2
  - conv 384 3 padding=1 activation=relu
  - conv 256 3 padding=1 activation=relu
  - conv 256 3 padding=1 activation=relu
  - maxpool 3 stride=2
  - adaptive_avgpool 6 name=avgpool  # keeps the classifier the same at any input size
  - flatten
  - dropout 0.5
  - dense 4096 name=fc6 activation=relu
  - dropout 0.5
  - dense 4096 name=fc7 activation=relu
  - dense classes name=fc8
expect: {params: 61100840, multiplies: 714188480}
