"""The architecture study's four networks and its loss in PyTorch, from the method's description."""

from collections import OrderedDict
from functools import partial

import torch
from torch import nn
from torch.nn import functional


def unit(inputs, outputs, kernel=3):
    conv = nn.Conv2d(inputs, outputs, kernel, padding="same")
    return nn.Sequential(OrderedDict(conv=conv, bn=nn.BatchNorm2d(outputs), relu=nn.ReLU()))


def double(inputs, outputs):
    return nn.Sequential(unit(inputs, outputs), unit(outputs, outputs))


def head():
    return nn.Sequential(unit(64, 32), nn.Conv2d(32, 1, 1))


def parts(**modules):
    return nn.ModuleDict(
        {name: nn.ModuleList(m) if isinstance(m, list) else m for name, m in modules.items()}
    )


def resize(x, like):
    return functional.interpolate(x, like.shape[2:], mode="bilinear", align_corners=False)


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.squeeze, self.expand = nn.Conv2d(512, 32, 1), nn.Conv2d(32, 512, 1)
        self.position = nn.Conv2d(512, 1, 7, padding=3)

    def forward(self, x):
        x = x * self.expand(self.squeeze(functional.adaptive_avg_pool2d(x, 1)).relu()).sigmoid()
        return x * self.position(x).sigmoid()


class UNet(nn.Module):
    def __init__(self, inputs, *_, attention=nn.Identity):
        super().__init__()
        self.encoder = parts(
            block=[double(a, b) for a, b in [(inputs, 64), (64, 128), (128, 256), (256, 512)]],
            down=[nn.Conv2d(c, c, 3, 2, 1) for c in (64, 128, 256)],
        )
        self.bottleneck = nn.Sequential(OrderedDict(block=double(512, 512), attention=attention()))
        self.decoder = parts(
            up=[nn.ConvTranspose2d(a, b, 2, 2) for a, b in [(512, 512), (512, 256), (256, 128), (128, 64)]],
            block=[double(2 * c, c) for c in (512, 256, 128, 64)],
            head=head(),
        )

    def forward(self, x):
        skips = [self.encoder.block[0](x)]
        for down, block in zip(self.encoder.down, self.encoder.block[1:], strict=True):
            skips.append(block(down(skips[-1])))
        x = self.bottleneck(skips[-1])
        for up, block, skip in zip(self.decoder.up, self.decoder.block, skips[::-1], strict=True):
            x = block(torch.cat([resize(up(x), skip), skip], 1))
        return self.decoder.head(x)


class Residual(nn.Module):
    def __init__(self, c):
        super().__init__()
        self.conv1, self.conv2 = (nn.Conv2d(c, c, 3, padding=1, bias=False) for _ in range(2))
        self.bn1, self.bn2 = nn.BatchNorm2d(c), nn.BatchNorm2d(c)

    def forward(self, x):
        return (x + self.bn2(self.conv2(self.bn1(self.conv1(x)).relu()))).relu()


def residuals(c, count=2):
    return nn.Sequential(*(Residual(c) for _ in range(count)))


class ResNetUNet(nn.Module):
    def __init__(self, inputs, *_):
        super().__init__()
        self.encoder = parts(
            stem=nn.Conv2d(inputs, 64, 3, padding=1),
            block=[residuals(c) for c in (64, 128, 256, 512)],
            down=[nn.Conv2d(c, 2 * c, 3, 2, 1) for c in (64, 128, 256)],
        )
        self.bottleneck = residuals(512, 3)
        self.decoder = parts(
            up=[nn.ConvTranspose2d(2 * c, c, 2, 2) for c in (256, 128, 64)],
            block=[residuals(2 * c) for c in (256, 128, 64)],
            halve=[nn.Conv2d(2 * c, c, 1) for c in (256, 128, 64)],
            head=head(),
        )

    def forward(self, x):
        skips = [self.encoder.block[0](self.encoder.stem(x))]
        for down, block in zip(self.encoder.down, self.encoder.block[1:], strict=True):
            skips.append(block(down(skips[-1])))
        x = self.bottleneck(skips.pop())
        for level, skip in enumerate(skips[::-1]):
            x = torch.cat([resize(self.decoder.up[level](x), skip), skip], 1)
            x = self.decoder.halve[level](self.decoder.block[level](x))
        return self.decoder.head(x)


class LightCnn(nn.Module):
    def __init__(self, inputs, *_):
        super().__init__()
        self.encoder = nn.ModuleList([unit(inputs, 32, 7), unit(32, 64, 5), unit(64, 128)])
        self.bottleneck = unit(128, 256)
        self.decoder = parts(
            up=[nn.ConvTranspose2d(2 * c, c, 4, 2, 1) for c in (128, 64, 32)],
            head=nn.Conv2d(32, 1, 3, padding=1),
        )

    def forward(self, inputs):
        x = inputs
        for layer in self.encoder:
            x = functional.max_pool2d(layer(x), 2)
        x = self.bottleneck(x)
        for up in self.decoder.up:
            x = up(x).relu()
        return resize(self.decoder.head(x), inputs)


NETWORKS = {
    "unet": UNet,
    "attention-unet": partial(UNet, attention=Attention),
    "resnet-unet": ResNetUNet,
    "light-cnn": LightCnn,
}


def structural_loss(forecast, truth):
    """A missing pixel is 0 on both sides, like the padding, and is not counted."""
    present = ~truth.isnan()[:, None]
    x, y = forecast[:, None] * present, truth.nan_to_num()[:, None]
    mean = partial(functional.avg_pool2d, kernel_size=11, stride=1, padding=5)
    mx, my = mean(x), mean(y)
    ssim = (2 * mx * my + 0.01**2) * (2 * (mean(x * y) - mx * my) + 0.03**2)
    ssim = ssim / ((mx**2 + my**2 + 0.01**2) * (mean(x * x) - mx**2 + mean(y * y) - my**2 + 0.03**2))
    sobel = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([-1.0, 0, 1]))
    edges = partial(functional.conv2d, weight=torch.stack([sobel, sobel.T])[:, None], padding=1)
    gradients = (edges(x) - edges(y)).abs().sum(1, keepdim=True)
    return (0.6 * (x - y) ** 2 + 0.2 * (1 - ssim) + 0.2 * gradients)[present].mean()
