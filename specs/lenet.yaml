# LeNet-5 as courses teach it: C3 sees all six maps, and pooling learns nothing.
# For the network of the paper, see lenet_1998.
name: LeNet-5
description: LeNet-5 as courses teach it
input: 32x32x1
layout: hwc
layers:
  - {name: C1, type: conv, filters: 6, kernel: 5, activation: tanh}
  - {name: S2, type: avgpool, kernel: 2}
  - {name: C3, type: conv, filters: 16, kernel: 5, activation: tanh}
  - {name: S4, type: avgpool, kernel: 2}
  - {name: C5, type: conv, filters: 120, kernel: 5, activation: tanh}
  - {name: F6, type: dense, units: 84, activation: tanh}
  - {name: output, type: dense, units: 10, activation: softmax}
expect: {params: 61706, weights: 61470, multiplies: 416520}
