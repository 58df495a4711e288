"""A small image classifier in the style of MobileNet, with random weights."""

from torch import nn


def conv(inputs, outputs, size, stride=1, groups=1):
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups), nn.ReLU6())


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.expand = conv(inputs, 4 * inputs, 1)
        self.depthwise = conv(4 * inputs, 4 * inputs, 3, stride, groups=4 * inputs)
        self.project = nn.Conv2d(4 * inputs, outputs, 1)
        self.is_residual = inputs == outputs and stride == 1

    def forward(self, x):
        y = self.expand(x)
        y = self.depthwise(y)
        y = self.project(y)
        return x + y if self.is_residual else y


class Classifier(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = conv(3, 16, 3, stride=2)
        self.blocks = nn.Sequential(Block(16, 24, 2), Block(24, 24, 1), Block(24, 48, 2), Block(48, 64, 2))
        self.head = nn.Linear(64, 100)

    def forward(self, image):
        x = self.stem(image)
        x = self.blocks(x)
        x = x.mean((-1, -2), keepdim=True).flatten(1)
        return self.head(x)
