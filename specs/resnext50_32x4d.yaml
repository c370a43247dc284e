# Xie, Girshick, Dollár, Tu and He (2016), as torchvision builds it: 32 groups of 4 channels.
name: ResNeXt-50 32×4d
description: ResNeXt-50 32×4d (torchvision)
input: 224x224x3
layout: hwc
vars: {base: 64, cardinality: 32, group_width: 4, classes: 1000}

blocks:
  projection:
    args: {filters, stride}
    layers:
      - conv filters 1 stride=stride bias=false name=0
      - batchnorm name=1
  bottleneck:
    args: {width, stride: 1, inner: width * group_width // 64 * cardinality, out: 4 * width}
    layers:
      - conv inner 1 bias=false
      - batchnorm name=bn1 activation=relu
      - conv inner 3 stride=stride padding=1 groups=cardinality bias=false
      - batchnorm name=bn2 activation=relu
      - conv out 1 bias=false
      - batchnorm name=bn3
      # Skipped, it hands the block's input on under its name.
      - projection out stride name=downsample from=input when=(stride > 1 or in_channels != out)
      - add from=bn3,downsample
      - relu

layers:
  - conv base 7 stride=2 padding=3 bias=false
  - batchnorm name=bn1 activation=relu
  - maxpool 3 stride=2 padding=1 name=maxpool
  - {name: layer1, type: bottleneck, width: base, repeat: 3}
  - {name: layer2, type: bottleneck, width: 2 * base, stride: 2 if i == 0 else 1, repeat: 4}
  - {name: layer3, type: bottleneck, width: 4 * base, stride: 2 if i == 0 else 1, repeat: 6}
  - {name: layer4, type: bottleneck, width: 8 * base, stride: 2 if i == 0 else 1, repeat: 3}
  - global_avgpool name=avgpool
  - dense classes name=fc
expect: {params: 25028904, multiplies: 4230479872}
