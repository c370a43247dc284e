# He, Zhang, Ren and Sun (2015), as torchvision builds it.
name: ResNet-18
description: ResNet-18 (torchvision)
input: 224x224x3
layout: hwc
vars: {base: 64, classes: 1000}

blocks:
  projection:
    args: {filters, stride}
    layers:
      - conv filters 1 stride=stride bias=false name=0
      - batchnorm name=1
  basic:
    args: {width, stride: 1}
    layers:
      - conv width 3 stride=stride padding=1 bias=false
      - batchnorm name=bn1 activation=relu
      - conv width 3 padding=1 bias=false
      - batchnorm name=bn2
      # Skipped, it hands the block's input on under its name.
      - projection width stride name=downsample from=input when=(stride > 1 or in_channels != width)
      - add from=bn2,downsample
      - relu

layers:
  - conv base 7 stride=2 padding=3 bias=false
  - batchnorm name=bn1 activation=relu
  - maxpool 3 stride=2 padding=1 name=maxpool
  - {name: layer1, type: basic, width: base, repeat: 2}
  - {name: layer2, type: basic, width: 2 * base, stride: 2 if i == 0 else 1, repeat: 2}
  - {name: layer3, type: basic, width: 4 * base, stride: 2 if i == 0 else 1, repeat: 2}
  - {name: layer4, type: basic, width: 8 * base, stride: 2 if i == 0 else 1, repeat: 2}
  - global_avgpool name=avgpool
  - dense classes name=fc
expect: {params: 11689512, multiplies: 1814073344}
