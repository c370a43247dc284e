# A wavelet network after Zhang and Benveniste (1992): one hidden layer of wavelons, each with
# its own scale and shift, and a weighted sum of them. The sizes are an example.
name: Wavelet network
description: One hidden layer of wavelons
vars:
  inputs: 11
  outputs: 1
  hidden: (inputs + outputs) // 2 + 1
input: inputs
layers:
  - wavelon hidden name=hidden
  - dense outputs bias=false name=output
expect: {params: 98, multiplies: 84}
