# Ronneberger, Fischer and Brox (2015): no padding, so each skip is cropped to fit.
name: U-Net
description: U-Net of the 2015 paper
input: 572x572x1
layout: hwc
vars: {base: 64, classes: 2}

blocks:
  pair:
    args: {filters}
    layers:
      - conv filters 3 activation=relu
      - conv filters 3 activation=relu

layers:
  - pair base name=down1
  - maxpool 2 name=pool1
  - pair 2*base name=down2
  - maxpool 2 name=pool2
  - pair 4*base name=down3
  - maxpool 2 name=pool3
  - pair 8*base name=down4
  - maxpool 2 name=pool4
  - pair 16*base name=bottom
  - conv_transpose 8*base 2 stride=2 name=upconv4
  - concat from=down4,previous crop=true name=join4
  - pair 8*base name=up4
  - conv_transpose 4*base 2 stride=2 name=upconv3
  - concat from=down3,previous crop=true name=join3
  - pair 4*base name=up3
  - conv_transpose 2*base 2 stride=2 name=upconv2
  - concat from=down2,previous crop=true name=join2
  - pair 2*base name=up2
  - conv_transpose base 2 stride=2 name=upconv1
  - concat from=down1,previous crop=true name=join1
  - pair base name=up1
  - conv classes 1 name=output
expect: {shape: 388x388x2, params: 31030658}
