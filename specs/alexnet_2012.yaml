# Krizhevsky, Sutskever and Hinton (2012). The two GPUs are the two groups.
# The paper says 224, but its 55×55 first map takes an input of 227.
name: AlexNet (2012)
description: AlexNet of the paper, in two groups
input: 227x227x3
layout: hwc
vars: {classes: 1000}
layers:
  - conv 96 11 stride=4 activation=relu
  - lrn 5
  - maxpool 3 stride=2
  - conv 256 5 padding=2 groups=2 activation=relu
  - lrn 5
  - maxpool 3 stride=2
  - conv 384 3 padding=1 activation=relu  # the one convolution that reads both GPUs
  - conv 384 3 padding=1 groups=2 activation=relu
  - conv 256 3 padding=1 groups=2 activation=relu
  - maxpool 3 stride=2
  - fc 4096 name=fc6 activation=relu
  - dropout 0.5
  - dense 4096 name=fc7 activation=relu
  - dropout 0.5
  - dense classes name=fc8 activation=softmax
expect: {params: 60965224}
