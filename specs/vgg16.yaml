# Simonyan and Zisserman (2014), configuration D, as torchvision builds it: no batch norm.
name: VGG-16
description: VGG-16 (torchvision)
input: 224x224x3
layout: hwc
vars: {classes: 1000}
layers:
  - conv 64 3 padding=1 activation=relu repeat=2
  - maxpool 2 name=pool1
  - conv 128 3 padding=1 activation=relu repeat=2
  - maxpool 2 name=pool2
  - conv 256 3 padding=1 activation=relu repeat=3
  - maxpool 2 name=pool3
  - conv 512 3 padding=1 activation=relu repeat=3
  - maxpool 2 name=pool4
  - conv 512 3 padding=1 activation=relu repeat=3
  - maxpool 2 name=pool5 expect.receptive_field=212
  - adaptive_avgpool 7 name=avgpool  # keeps the classifier the same at any input size
  - flatten name=flatten
  - dense 4096 name=fc6 activation=relu
  - dropout 0.5 name=drop6
  - dense 4096 name=fc7 activation=relu
  - dropout 0.5 name=drop7
  - dense classes name=fc8
expect: {params: 138357544, multiplies: 15470264320}
