"""A keyword spotter for one second of audio, as 49 frames of 10 coefficients, with random weights."""

from torch import nn


class Spotter(nn.Module):
    def __init__(self, pool_stride=None):
        super().__init__()
        self.stem = nn.Conv2d(1, 48, (9, 3), stride=2, padding=(4, 1))
        self.depthwise = nn.Conv2d(48, 48, 3, padding=1, groups=48)
        self.pointwise = nn.Conv2d(48, 48, 1)
        # The window covers the whole image, so the stride does not change the result.
        self.pool = nn.AvgPool2d((25, 5), stride=pool_stride)
        self.head = nn.Linear(48, 12)

    def forward(self, audio):
        x = self.stem(audio).relu()
        x = self.depthwise(x).relu()
        x = self.pointwise(x).relu()
        x = self.pool(x)
        return self.head(x.flatten(1))
