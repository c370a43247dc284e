# Howard et al. (2017), with TensorFlow's padding. Try `--set width=0.5`.
name: MobileNet v1
description: MobileNet v1; `width` scales it
input: 224x224x3
layout: hwc
vars: {width: 1, classes: 1000}

blocks:
  separated:
    args: {filters, stride: 1}
    layers:
      - depthwise 3 stride=stride padding=same bias=false name=depthwise
      - batchnorm name=bn1 activation=relu6
      - conv max(floor(filters * width), 8) 1 bias=false name=pointwise
      - batchnorm name=bn2 activation=relu6

layers:
  - conv max(floor(32 * width), 8) 3 stride=2 padding=same bias=false
  - batchnorm name=bn1 activation=relu6
  - {name: stage1, type: separated, filters: 64}
  - {name: stage2, type: separated, filters: 128, stride: 2 if i == 0 else 1, repeat: 2}
  - {name: stage3, type: separated, filters: 256, stride: 2 if i == 0 else 1, repeat: 2}
  - {name: stage4, type: separated, filters: 512, stride: 2 if i == 0 else 1, repeat: 6}
  - {name: stage5, type: separated, filters: 1024, stride: 2 if i == 0 else 1, repeat: 2}
  - global_avgpool name=avgpool
  - dense classes name=fc
expect: {params: 4.2M, multiplies: 568740352, receptive_field: 315}
