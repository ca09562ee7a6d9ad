"""DART in PyTorch, from the method's description. Needs only torch and numpy."""

import json
import struct
from pathlib import Path

import numpy as np
import torch
from torch import nn
from torch.nn import functional


class Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, padding=1), nn.BatchNorm2d(outputs)
        self.skip, self.skip_bn = nn.Identity(), nn.Identity()
        if inputs != outputs:
            self.skip, self.skip_bn = nn.Conv2d(inputs, outputs, 1), nn.BatchNorm2d(outputs)

    def forward(self, x):
        path = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return (path + self.skip_bn(self.skip(x))).relu_()


class Gate(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.squeeze = nn.Conv2d(channels, max(channels // 8, 1), 1)
        self.expand = nn.Conv2d(max(channels // 8, 1), channels, 1)

    def forward(self, x):
        return x * self.expand(self.squeeze(x).relu_()).sigmoid()


class Decoder(nn.Module):
    def __init__(self, width, widths, gated):
        super().__init__()
        self.up = nn.ModuleList(nn.ConvTranspose2d(2 * width, width, 2, stride=2) for width in widths)
        self.block = nn.ModuleList(Block(2 * width, width) for width in widths)
        self.gated_level = min(len(widths), 2) - 1
        self.gate = Gate(widths[self.gated_level]) if gated and widths else nn.Identity()
        self.head = nn.Conv2d(width, 1, 1)

    def forward(self, x, skips):
        for level, skip in enumerate(reversed(skips)):
            x = self.up[level](x)
            if x.shape != skip.shape:
                x = functional.interpolate(x, skip.shape[2:], mode="bilinear", align_corners=False)
            x = self.block[level](torch.cat([x, skip], 1))
            if level == self.gated_level:
                x = self.gate(x)
        return self.head(x)


class Dart(nn.Module):
    """Normalised inputs to (N, 2, H, W): the background and the extreme residual."""

    def __init__(self, inputs=4, width=32, levels=4):
        super().__init__()
        widths = [width * 2**level for level in range(levels)]
        self.encoder = nn.ModuleList(map(Block, [inputs, *widths], widths))
        self.bottleneck = Block([inputs, *widths][-1], width * 2**levels)
        self.background = Decoder(width, widths[::-1], gated=False)
        self.extreme = Decoder(width, widths[::-1], gated=True)

    def forward(self, x):
        skips = []
        for block in self.encoder:
            skips.append(block(x))
            x = functional.max_pool2d(skips[-1], 2)
        self.deepest = x = self.bottleneck(x)
        return torch.cat([self.background(x, skips), self.extreme(x, skips)], 1)


class Cells(nn.Module):
    """Each cell's gains, offsets, and weights on features of the whole map."""

    def __init__(self, card):
        super().__init__()
        coarse, target = (
            [len(card[grid][axis]) for axis in ("latitudes", "longitudes")]
            for grid in ("coarse_grid", "target_grid")
        )
        self.blocks = [min(side >> card["levels"], card["whole_map"]) for side in coarse]
        self.maps = nn.Parameter(torch.zeros(4 + card["cell_features"], *target))
        channels = card["width"] * 2 ** card["levels"]
        self.features = nn.Linear(channels * self.blocks[0] * self.blocks[1], 2 + 2 * card["cell_features"])

    def forward(self, parts, deepest):
        nodes = functional.adaptive_avg_pool2d(deepest.to(parts.dtype), self.blocks).permute(0, 2, 3, 1)
        features = self.features(nodes.flatten(1)).unflatten(1, (2, -1)) * min(200 / nodes[0].numel(), 1)
        local = torch.einsum("npk,khw->nphw", features[..., 1:], 4 * self.maps[4:])
        return parts * (1 + self.maps[:2]) + 8 * self.maps[2:4] + features[..., :1, None] + local


def bilinear_matrix(source, target):
    order = np.argsort(source)
    columns = [np.interp(target, np.asarray(source)[order], one[order]) for one in np.eye(len(source))]
    return torch.tensor(np.stack(columns, 1), dtype=torch.float32)


class Downscaler(nn.Module):
    """From coarse fields in physical units, as a model.json describes it."""

    def __init__(self, card, network=Dart):
        super().__init__()
        self.card = card
        self.has_cells = "cell_features" in card
        self.network = network(len(card["inputs"]) * (1 + self.has_cells), card["width"], card["levels"])
        if self.has_cells:
            self.network.cells = Cells(card)
        for name in ("latitudes", "longitudes"):
            self.register_buffer(name, bilinear_matrix(card["coarse_grid"][name], card["target_grid"][name]))
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(card[name])[:, None, None])

    def widen(self, x):
        return self.latitudes @ (x.to(self.latitudes.dtype) @ self.longitudes.T)

    def forward(self, coarse, bfloat16=False):
        x = (coarse - self.mean) / self.std
        if self.card["grid"] == "target":
            x = self.widen(x)
        if self.has_cells:
            x = torch.cat([x, 3 * (x - x.mean((2, 3), keepdim=True))], 1)
        with torch.autocast(x.device.type, torch.bfloat16, enabled=bfloat16):
            parts = self.network(x.contiguous(memory_format=torch.channels_last))
        if self.has_cells:
            return self.network.cells(self.widen(parts), self.network.deepest)
        return self.widen(parts) if self.card["grid"] == "coarse" else parts.to(x.dtype)


def dart_loss(parts, kelvin, card, beta=1.2, tiered=True, masked=False, levels=(225, 220, 210)):
    """`levels` are the bound of the background and the two tiers."""
    background, extreme = parts.unbind(1)
    if masked:
        present = ~kelvin.isnan()
        background, extreme, kelvin = background[present], extreme[present], kelvin[present]
    mean, std = card["target_mean"], card["target_std"]
    warm = kelvin.clamp(min=levels[0])
    weight = torch.where(kelvin <= levels[2], 25, torch.where(kelvin <= levels[1], 10, 1)) if tiered else 1
    return (
        0.5 * functional.mse_loss(background, (warm - mean) / std)
        + beta * (weight * (extreme - (kelvin - warm) / std) ** 2).mean()
        + 0.4 * functional.mse_loss(background + extreme, (kelvin - mean) / std)
    )


def train_step(model, optimiser, coarse, kelvin, loss_of=None):
    optimiser.zero_grad()
    (loss_of(coarse, kelvin) if loss_of else dart_loss(model(coarse), kelvin, model.card)).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1)
    optimiser.step()


def read_tensors(path):
    """The tensors and the metadata of one of our safetensors files."""
    raw = Path(path).read_bytes()
    start = 8 + struct.unpack("<Q", raw[:8])[0]
    header = json.loads(raw[8:start])
    metadata = header.pop("__metadata__", {})
    values = torch.from_numpy(np.frombuffer(raw, "<f4", offset=start).copy())
    tensors = {}
    for name, entry in header.items():
        first, end = entry["data_offsets"]
        tensors[name] = values[first // 4 : end // 4].reshape(entry["shape"])
    return tensors, metadata


def read_probe(path):
    """The tensors and the model's description from `dart-train --probe`."""
    tensors, metadata = read_tensors(path)
    return tensors, json.loads(metadata["card"])


def group(tensors, prefix):
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}


def relative_error(ours, theirs):
    """Of two tensors, or of two dictionaries of them taken as one vector."""
    if isinstance(theirs, dict):
        ours, theirs = (torch.cat([side[name].flatten() for name in theirs]) for side in (ours, theirs))
    return float((ours.double() - theirs.detach().double()).norm() / theirs.detach().double().norm())
