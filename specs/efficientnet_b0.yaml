# Tan and Le (2019), as torchvision builds it: symmetric padding, not TensorFlow's.
name: EfficientNet-B0
description: EfficientNet-B0 (torchvision)
input: 224x224x3
layout: hwc
vars: {classes: 1000}

blocks:
  unit:
    args: {filters, kernel, stride: 1, groups: 1, act: silu}
    layers:
      - conv filters kernel stride=stride padding=kernel//2 groups=groups bias=false name=conv
      - batchnorm name=bn activation=act
  squeeze_excite:
    args: {squeezed, cin: in_channels}
    layers:
      - global_avgpool name=avgpool
      - conv squeezed 1 activation=silu name=fc1
      - conv cin 1 activation=sigmoid name=fc2
      - multiply from=input,previous name=scale
  mbconv:
    args: {out, kernel, stride: 1, expansion: 6, cin: in_channels}
    layers:
      - unit cin*expansion 1 name=expand when=(expansion > 1)
      - unit in_channels kernel stride groups=in_channels name=depthwise
      - squeeze_excite max(1, cin // 4) name=se
      - unit out 1 act=none name=project
      - add from=previous,input when=(stride == 1 and cin == out)

layers:
  - unit 32 3 stride=2 name=stem
  - {name: stage1, type: mbconv, out: 16, kernel: 3, expansion: 1}
  - {name: stage2, type: mbconv, out: 24, kernel: 3, stride: 2 if i == 0 else 1, repeat: 2}
  - {name: stage3, type: mbconv, out: 40, kernel: 5, stride: 2 if i == 0 else 1, repeat: 2}
  - {name: stage4, type: mbconv, out: 80, kernel: 3, stride: 2 if i == 0 else 1, repeat: 3}
  - {name: stage5, type: mbconv, out: 112, kernel: 5, repeat: 3}
  - {name: stage6, type: mbconv, out: 192, kernel: 5, stride: 2 if i == 0 else 1, repeat: 4}
  - {name: stage7, type: mbconv, out: 320, kernel: 3}
  - unit 1280 1 name=head
  - global_avgpool name=avgpool
  - dropout 0.2 name=dropout
  - dense classes name=classifier
expect: {params: 5288548, multiplies: 385814752}
