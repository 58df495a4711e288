"""A small segmentation network. Its skip connections keep early tensors live for most of a run."""

import torch
from torch import nn
from torch.nn import functional as F


class Block(nn.Module):
    def __init__(self, channels_in, channels_out):
        super().__init__()
        self.spatial = nn.Conv2d(channels_in, channels_in, 3, padding=1, groups=channels_in)
        self.mix = nn.Conv2d(channels_in, channels_out, 1)

    def forward(self, x):
        x = self.spatial(x)
        x = self.mix(x)
        return F.relu(x)


class Up(nn.Module):
    def __init__(self, channels_in, channels_skip):
        super().__init__()
        self.grow = nn.ConvTranspose2d(channels_in, channels_skip, 2, stride=2)
        self.block = Block(2 * channels_skip, channels_skip)

    def forward(self, x, skip):
        x = self.grow(x)
        x = torch.cat([x, skip], dim=1)
        return self.block(x)


class UNet(nn.Module):
    def __init__(self, width=8):
        super().__init__()
        self.down1 = Block(3, width)
        self.down2 = Block(width, 2 * width)
        self.bottom = Block(2 * width, 4 * width)
        self.up2 = Up(4 * width, 2 * width)
        self.up1 = Up(2 * width, width)
        self.head = nn.Conv2d(width, 2, 1)

    def forward(self, image):
        fine = self.down1(image)
        coarse = self.down2(F.avg_pool2d(fine, 2))
        x = self.bottom(F.avg_pool2d(coarse, 2))
        x = self.up2(x, coarse)
        x = self.up1(x, fine)
        return self.head(x)
