# A multi-level wavelet transform as fixed features for a dense classifier.
# The sizes are an example; the coefficient counts are those of PyWavelets' wavedec.
name: Wavelet front end
description: A multi-level DWT feeding a dense network
input: 256x1
layout: lc
vars: {wavelet: db4, levels: 3, hidden: 64, classes: 5}

blocks:
  level:
    args: {cin: in_channels}
    layers:
      - dwt wavelet name=dwt
      - slice cin start=cin name=detail
      - flatten name=features
      - slice cin from=dwt name=smooth  # only the approximation is split again

layers:
  - level name=levels repeat=levels
  - flatten name=approximation
  - concat from=approximation,levels.*.features name=coefficients
  - dense hidden activation=tanh name=hidden
  - dense classes activation=softmax name=output
# 38 + 38 + 69 + 131 = 276 coefficients
expect: {params: (276 + 1) * 64 + (64 + 1) * 5}
