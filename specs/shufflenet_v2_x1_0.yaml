# Ma, Zhang, Zheng and Sun (2018), at 1.0× width, as torchvision builds it.
name: ShuffleNet v2 1.0×
description: ShuffleNet v2 1.0× (torchvision)
input: 224x224x3
layout: hwc
vars: {widths: [116, 232, 464], classes: 1000}

blocks:
  unit:
    args: {filters, kernel: 1, stride: 1}
    layers:
      - conv filters kernel stride=stride padding=kernel//2 bias=false name=conv
      - batchnorm name=bn activation=relu
  filter:
    args: {stride}
    layers:
      - depthwise 3 stride=stride padding=1 bias=false name=conv
      - batchnorm name=bn
  shuffle_unit:
    args: {width, stride, half: width // 2}
    layers:
      # At stride 1 half the channels pass untouched; at stride 2 both branches take them all.
      - slice half name=kept when=(stride == 1)
      - filter stride when=(stride > 1) name=left_filter
      - unit half when=(stride > 1) name=left
      - slice half start=half from=input name=split when=(stride == 1)
      - unit half
      - filter stride
      - unit half
      - concat from=left,previous
      - channel_shuffle 2

layers:
  - unit 24 3 stride=2 name=conv1
  - maxpool 3 stride=2 padding=1 name=maxpool
  - shuffle_unit widths[0] (2 if i == 0 else 1) name=stage2 repeat=4
  - shuffle_unit widths[1] (2 if i == 0 else 1) name=stage3 repeat=8
  - shuffle_unit widths[2] (2 if i == 0 else 1) name=stage4 repeat=4
  - unit 1024 name=conv5
  - global_avgpool name=avgpool
  - dense classes name=fc
expect: {params: 2278604, multiplies: 144907992}
