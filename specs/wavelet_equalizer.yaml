# A channel equalizer with two receive antennas. Each branch is a complex wavelet network over
# a delay line, and their outputs are added. The sizes are an example.
name: Wavelet equalizer
description: Two complex wavelet networks, added
vars:
  taps: 11
  hidden: (taps + 1) // 2 + 1
input: {antenna1: taps, antenna2: taps}

blocks:
  branch:
    layers:
      - wavelon hidden complex=true name=hidden
      - dense 1 complex=true bias=false name=output

layers:
  - branch from=antenna1
  - branch from=antenna2
  - add from=branch1,branch2 name=symbol
# Per branch: 2·11·7 weights, 7 scales, 7 shifts and 2·7 output weights.
expect: {params: 2 * 182, multiplies: 2 * 4 * (11 * 7 + 7)}
