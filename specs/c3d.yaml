# Tran, Bourdev, Fergus, Torresani and Paluri (2015), with the 487 classes of Sports-1M.
name: C3D
description: "C3D: 3-D convolutions on video"
input: 16x112x112x3  # 16 frames
layout: dhwc
vars: {classes: 487}
layers:
  - conv 64 3 padding=1 activation=relu
  - maxpool 1x2x2 name=pool1  # time is not pooled yet
  - conv 128 3 padding=1 activation=relu
  - maxpool 2 name=pool2
  - conv 256 3 padding=1 activation=relu repeat=2
  - maxpool 2 name=pool3
  - conv 512 3 padding=1 activation=relu repeat=2
  - maxpool 2 name=pool4
  - conv 512 3 padding=1 activation=relu repeat=2
  - maxpool 2 ceil_mode=true name=pool5 expect.shape=1x4x4x512  # Caffe rounds up
  - fc 4096 name=fc6 activation=relu
  - dropout 0.5
  - dense 4096 name=fc7 activation=relu
  - dropout 0.5
  - dense classes name=fc8 activation=softmax
expect: {params: 79991015}
