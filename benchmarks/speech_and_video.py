"""Networks of 1-D and 3-D convolutions, for export_models.py."""

import paddle
from paddle import nn
from paddle.nn import functional


class Residual(nn.Layer):
    def __init__(self, body: nn.Layer, shortcut: nn.Layer | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut or nn.Identity()

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        return functional.relu(self.body(x) + self.shortcut(x))


def conv1d(inputs: int, outputs: int, size: int = 1, stride: int = 1, dilation: int = 1) -> nn.Layer:
    conv = nn.Conv1D(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias_attr=False)
    return nn.Sequential(conv, nn.BatchNorm1D(outputs))


def conv3d(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Layer:
    return nn.Sequential(nn.Conv3D(inputs, outputs, size, stride, size // 2, bias_attr=False), nn.BatchNorm3D(outputs))


def quartznet() -> nn.Layer:
    """QuartzNet 5x3: separable convolutions, with windows of 33 to 87 frames."""

    def separable(inputs: int, outputs: int, size: int, stride: int = 1, dilation: int = 1) -> nn.Layer:
        depthwise = nn.Conv1D(inputs, inputs, size, stride, size // 2 * dilation, dilation, inputs, bias_attr=False)
        return nn.Sequential(depthwise, conv1d(inputs, outputs))

    def block(inputs: int, outputs: int, size: int) -> nn.Layer:
        rest = (layer for _ in range(2) for layer in (nn.ReLU(), separable(outputs, outputs, size)))
        return Residual(nn.Sequential(separable(inputs, outputs, size), *rest), conv1d(inputs, outputs))

    blocks = map(block, (256, 256, 256, 512, 512), (256, 256, 512, 512, 512), (33, 39, 51, 63, 75))
    head = separable(512, 512, 87, dilation=2), nn.ReLU(), conv1d(512, 1024), nn.ReLU(), nn.Conv1D(1024, 29, 1)
    return nn.Sequential(separable(64, 256, 33, 2), nn.ReLU(), *blocks, *head)


def vocoder() -> nn.Layer:
    """Like a small MelGAN: transposed convolutions, each followed by dilated ones."""
    layers, width = [nn.Conv1D(80, 256, 7, padding=3)], 256
    for stride in (8, 8, 2, 2):
        layers += [nn.LeakyReLU(0.2), nn.Conv1DTranspose(width, width // 2, 2 * stride, stride, stride // 2)]
        width //= 2
        for dilation in (1, 3, 9):
            dilated = conv1d(width, width, 3, dilation=dilation)
            layers.append(Residual(nn.Sequential(dilated, nn.LeakyReLU(0.2), conv1d(width, width))))
    return nn.Sequential(*layers, nn.Conv1D(width, 1, 7, padding=3), nn.Tanh())


def video_resnet() -> nn.Layer:
    """A 3-D ResNet-10 of half the usual width."""

    def block(inputs: int, outputs: int, stride: int) -> nn.Layer:
        body = nn.Sequential(conv3d(inputs, outputs, 3, stride), nn.ReLU(), conv3d(outputs, outputs, 3))
        return Residual(body, conv3d(inputs, outputs, 1, stride) if stride > 1 else None)

    stem = nn.Conv3D(3, 32, (3, 7, 7), (1, 2, 2), (1, 3, 3)), nn.BatchNorm3D(32), nn.ReLU(), nn.MaxPool3D(3, 2, 1)
    blocks = map(block, (32, 32, 64, 128), (32, 64, 128, 256), (1, 2, 2, 2))
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool3D(1), nn.Flatten(), nn.Linear(256, 400))


class VolumeUNet(nn.Layer):
    """A 3-D U-Net of three levels. It interpolates, since paddle2onnx has no transposed 3-D convolution."""

    def __init__(self) -> None:
        super().__init__()

        def pair(inputs: int, outputs: int) -> nn.Layer:
            return nn.Sequential(conv3d(inputs, outputs, 3), nn.ReLU(), conv3d(outputs, outputs, 3), nn.ReLU())

        self.down, self.bottom = nn.LayerList([pair(1, 16), pair(16, 32)]), pair(32, 64)
        self.narrow = nn.LayerList([nn.Conv3D(64, 32, 1), nn.Conv3D(32, 16, 1)])
        self.up, self.head = nn.LayerList([pair(64, 32), pair(32, 16)]), nn.Conv3D(16, 3, 1)

    def forward(self, x: paddle.Tensor) -> paddle.Tensor:
        skipped = []
        for level in self.down:
            skipped.append(level(x))
            x = functional.max_pool3d(skipped[-1], 2)
        x = self.bottom(x)
        for index, level in enumerate(self.up):
            x = functional.interpolate(self.narrow[index](x), None, 2, "trilinear", data_format="NCDHW")
            x = level(paddle.concat([x, skipped.pop()], 1))
        return self.head(x)


BUILDERS = {"quartznet": quartznet, "vocoder": vocoder, "video_resnet": video_resnet, "volume_unet": VolumeUNet}
