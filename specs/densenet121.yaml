# Huang, Liu, van der Maaten and Weinberger (2016): DenseNet-BC, as torchvision builds it.
name: DenseNet-121
description: DenseNet-121 (torchvision)
input: 224x224x3
layout: hwc
vars: {growth: 32, classes: 1000}

blocks:
  dense_layer:
    layers:
      - batchnorm name=norm1 activation=relu
      - conv 4*growth 1 bias=false
      - batchnorm name=norm2 activation=relu
      - conv growth 3 padding=1 bias=false
      - concat from=input,previous  # so each copy sees all that came before it
  transition:
    layers:
      - batchnorm name=norm activation=relu
      - conv in_channels//2 1 bias=false name=conv
      - avgpool 2 name=pool

layers:
  - conv 64 7 stride=2 padding=3 bias=false name=conv0
  - batchnorm name=norm0 activation=relu
  - maxpool 3 stride=2 padding=1 name=pool0
  - dense_layer name=denseblock1 repeat=6
  - transition
  - dense_layer name=denseblock2 repeat=12
  - transition
  - dense_layer name=denseblock3 repeat=24
  - transition
  - dense_layer name=denseblock4 repeat=16
  - batchnorm name=norm5 activation=relu
  - global_avgpool name=avgpool
  - dense classes name=classifier
expect: {params: 7978856, multiplies: 2834161664}
