# The generator of Radford, Metz and Chintala (2015), as in PyTorch's DCGAN example:
# 4×4 kernels, and 512 maps at the start.
name: DCGAN generator
description: DCGAN's generator (PyTorch's example)
input: 1x1x100  # the noise
layout: hwc
vars: {base: 64}

blocks:
  up:
    args: {filters, stride: 2, padding: 1}
    layers:
      - conv_transpose filters 4 stride=stride padding=padding bias=false name=conv
      - batchnorm name=bn activation=relu

layers:
  - up 8*base stride=1 padding=0 name=project
  - up in_channels//2 name=grow repeat=3
  - conv_transpose 3 4 stride=2 padding=1 bias=false activation=tanh name=image
expect: {shape: 64x64x3, params: 3576704}
