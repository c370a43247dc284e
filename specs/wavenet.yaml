# van den Oord et al. (2016): three cycles of dilations from 1 to 512, over a second of audio.
# The paper gives no widths; these are a common small choice. It does give the field:
# each cycle reaches 1,023 samples further back.
name: WaveNet
description: "WaveNet: causal, dilated, summed skips"
input: 16000x256  # one-hot µ-law samples
layout: lc
vars: {residual: 32, skips: 256, cycles: 3, levels: 10}

blocks:
  gated:
    args: {dilation, last}
    layers:
      - conv residual 2 dilation=dilation padding=causal activation=tanh name=filter
      - conv residual 2 dilation=dilation padding=causal activation=sigmoid name=gate from=input
      - multiply from=filter,gate name=product
      - conv skips 1 name=skip
      # Nothing would read the last copy's residual.
      - conv residual 1 from=product name=mix when=(not last)
      - add from=previous,input name=sum when=(not last)

layers:
  - conv residual 2 padding=causal name=causal
  - name: stack
    type: gated
    dilation: 2 ** (i % levels)
    last: i == cycles * levels - 1
    repeat: cycles * levels
  - add from=stack.*.skip name=skip_sum
  - relu name=relu
  - conv skips 1 activation=relu name=post
  - conv 256 1 activation=softmax name=output
expect: {shape: 16000x256, receptive_field: 2 + 3 * 1023}
