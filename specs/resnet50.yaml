# He, Zhang, Ren and Sun (2015), as torchvision builds it: v1.5, with the stride on the 3×3.
name: ResNet-50
description: ResNet-50 (torchvision)
input: 224x224x3
layout: hwc
vars: {base: 64, classes: 1000}

blocks:
  projection:
    args: {filters, stride}
    layers:
      - conv filters 1 stride=stride bias=false name=0
      - batchnorm name=1
  bottleneck:
    args: {width, stride: 1, out: 4 * width}
    layers:
      - conv width 1 bias=false
      - batchnorm name=bn1 activation=relu
      - conv width 3 stride=stride padding=1 bias=false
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
expect: {params: 25557032, multiplies: 4089184256, receptive_field: 427}
