# Sandler, Howard, Zhu, Zhmoginov and Chen (2018), as torchvision builds it.
name: MobileNet v2
description: MobileNet v2 (torchvision)
input: 224x224x3
layout: hwc
vars: {width: 1, classes: 1000}  # `width` is torchvision's width_mult

blocks:
  unit:
    args: {filters, kernel, stride: 1, groups: 1, act: relu6}
    layers:
      - conv filters kernel stride=stride padding=kernel//2 groups=groups bias=false name=conv
      - batchnorm name=bn activation=act
  inverted:
    args:
      filters:
      stride: 1
      expansion: 6
      cin: in_channels
      out: make_divisible(filters * width, 8)
    layers:
      - unit cin*expansion 1 name=expand when=(expansion > 1)
      - unit in_channels 3 stride groups=in_channels name=depthwise
      - unit out 1 act=none name=project
      - add from=previous,input when=(stride == 1 and cin == out)

layers:
  - unit make_divisible(32 * width, 8) 3 stride=2 name=stem
  - {name: stage1, type: inverted, filters: 16, expansion: 1}
  - {name: stage2, type: inverted, filters: 24, stride: 2 if i == 0 else 1, repeat: 2}
  - {name: stage3, type: inverted, filters: 32, stride: 2 if i == 0 else 1, repeat: 3}
  - {name: stage4, type: inverted, filters: 64, stride: 2 if i == 0 else 1, repeat: 4}
  - {name: stage5, type: inverted, filters: 96, repeat: 3}
  - {name: stage6, type: inverted, filters: 160, stride: 2 if i == 0 else 1, repeat: 3}
  - {name: stage7, type: inverted, filters: 320}
  - unit make_divisible(1280 * max(width, 1), 8) 1 name=head
  - global_avgpool name=avgpool
  - dropout 0.2 name=dropout
  - dense classes name=classifier
expect: {params: 3504872, multiplies: 300774272}
