# LeCun, Bottou, Bengio and Haffner (1998), with the paper's own counts.
name: LeNet-5 (1998)
description: LeNet-5 of the 1998 paper
input: 32x32x1
layout: hwc
layers:
  - conv 6 5 name=C1 expect.params=156
  - subsample 2 name=S2 activation=tanh expect.params=12
  - name: C3
    type: conv
    filters: 16
    kernel: 5
    fan_in: [3, 3, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 6]  # the S2 maps that each filter sees
    expect: {params: 1516}
  - subsample 2 name=S4 activation=tanh expect.params=32
  - conv 120 5 name=C5 activation=tanh expect.params=48120
  - dense 84 name=F6 activation=tanh expect.params=10164
  # Radial basis units, whose centres are fixed 7×12 pictures of the digits.
  - dense 10 name=output bias=false trainable=false
expect: {trainable: 60000}
