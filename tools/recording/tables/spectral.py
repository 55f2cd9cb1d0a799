"""Complex tensors, Fourier transforms, the frames of signals, and bfloat16. `tools/api_walk` has many more calls."""

import numpy as np
import paddle
import paddle.nn.functional as F  # noqa: N812
from cases import Weight, exported, floats, ints, op
from cases import net as any_net
from paddle import _C_ops, fft, signal

BOTH = "paddle2 paddle3"


def net(name, build, *runs, on=BOTH, refused=False):
    return any_net(name, build, *runs, on=on, refused=refused)


def complexes(*shape, seed=0):
    return (floats(*shape, seed=seed) + 1j * floats(*shape, seed=seed + 9)).astype(np.complex64)


def each(names):
    return lambda *inputs: [getattr(paddle, name)(*inputs) for name in names.split()]


def as_real(tensors):
    """Real at both ends, so that the case converts too."""
    return [paddle.as_real(y) if paddle.is_complex(y) else y for y in tensors]


def transforms(x):
    z = paddle.complex(x, x.flip(0))
    return as_real(
        [
            *(fft.fft(z), fft.ifft(z, 5, 0, "ortho"), fft.fft2(x, norm="forward"), fft.ifftn(z)),
            *(fft.rfft(x), fft.ihfft(x, axis=0), fft.rfftn(x, axes=(1, 0), norm="ortho"), fft.ihfft2(x)),
            *(fft.irfft(z), fft.irfft(z, 7), fft.hfft(z, 3, 0), fft.irfft2(z, norm="ortho"), fft.hfftn(z, (3, 5))),
        ]
    )


def arithmetic(x, y):
    z, w = paddle.as_complex(x), paddle.polar(y[..., 0].abs(), y[..., 1])
    products = z * w.conj(), z / w, z - w, z * 2.5 + 1, paddle.matmul(z, w, transpose_y=True), z.sum(0)
    moved = z[1:, ::2].transpose([1, 0]), z.astype("float32")
    return as_real([*products, *moved, z.abs(), z.angle(), x.angle(), z.real(), z.imag(), x.astype("complex64")])


def there_and_back(x):
    spectrum = signal.stft(x, 8, 3, 6, normalized=True)
    return signal.istft(spectrum * spectrum.abs(), 8, 3, 6, normalized=True)


def turned_until_low(z):
    while z.real().sum() > 0:
        z = z * paddle.complex(paddle.to_tensor(0.8), paddle.to_tensor(0.6))
    return z


def in_bfloat16(x):
    half = x.astype("bfloat16")
    return [y.astype("float32") for y in (half, half * half, half * 1.37)]


class Bfloat16Weight(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.register_buffer("weight", paddle.to_tensor(floats(4)).astype("bfloat16"))

    def forward(self, x):
        return x + self.weight.astype("float32")


Z, W, SOUND = complexes(2, 3), complexes(2, 3, seed=1), floats(2, 40)
TIES = np.float32([0, 1, 1 + 2**-8, 1 + 3 * 2**-8, 2 - 2**-23, -4 - 2**-21, np.inf, np.nan])
FAR = np.complex64([0, 3e30 + 4e30j, 3e-30 - 4e-30j])
LATER_FUNCTIONS = "exp expm1 log log1p sqrt sign square reciprocal sin tanh acos round prod mean isfinite nonzero"

CASES = [
    net("transforms", transforms, [floats(3, 4)], [floats(3, 4, seed=1)]),
    net("transforms of any size", lambda x: as_real([fft.rfft2(x), fft.ifft(x)]), [floats(2, 5)], [floats(3, 8)]),
    net("transform of doubles", lambda x: fft.irfft(fft.rfft(x)[:, 1:], 5), [floats(2, 6).astype("d")]),
    net("complex at both ends", lambda z: [fft.fft(z), z.astype("complex128"), z[0]], [Z], [complexes(3, 5)]),
    net("complex arithmetic", arithmetic, [floats(2, 3, 2), floats(2, 3, 2, seed=1)]),
    net("complex joined", lambda z: [paddle.concat([z, z]), F.pad(z, [1, 0, 0, 1], value=1.5)], [Z], on="paddle3"),
    net("complex extremes", lambda z: [(z.abs() + 1e-35).log(), paddle.sgn(z)], [FAR]),
    net("complex extremes divided", lambda z: z / z.conj(), [FAR[1:]], on="paddle3"),
    net("complex functions", each(LATER_FUNCTIONS), [Z], on="paddle3"),
    net("complex pairs", each("pow equal not_equal isclose kron"), [Z, W], [Z, Z], on="paddle3"),
    net("complex norm and product", lambda z: [paddle.linalg.vector_norm(z), z.cumprod(1)], [Z], on="paddle3"),
    net(
        "complex constants",
        lambda z: z + paddle.full([3], 1 - 2j, "complex64") * paddle.to_tensor([2j]) * 1j,
        [Z],
        on="paddle3",
    ),
    exported("complex loop", lambda: turned_until_low, [np.complex64([1 + 0.1j, 2])]),
    op("elementwise_mul", "complex weight", {"X": Z, "Y": Weight(W)}, on="paddle2"),
    net("frames", lambda x: [signal.frame(x, 3, 2), signal.frame(x, 2, 3, 0)], [floats(5, 8)], [floats(2, 3)]),
    net("frame longer than the signal", lambda x: signal.frame(x, 9, 2), [floats(4)], [floats(5)], refused=True),
    net(
        "overlaps",
        lambda x: [signal.overlap_add(x, 2), signal.overlap_add(x, 3, 0)],
        [floats(2, 5, 3)],
        [floats(3, 3, 1)],
    ),
    net("overlaps of integers", lambda x: signal.overlap_add(x, 2), [ints(5, 3)]),
    net("stft", lambda x: as_real([signal.stft(x, 7, 5, center=False, onesided=False)]), [SOUND]),
    net("stft and back", there_and_back, [SOUND], on="paddle3"),
    net("stft normalized", lambda x, w: as_real([signal.stft(x, 8, 3, normalized=True) * w]), [SOUND, floats(14)]),
    net("stft operator", lambda x, w: as_real([_C_ops.stft(x, w, 8, 5, True, True)]), [SOUND, floats(8)], on="paddle3"),
    exported("mfcc", lambda: paddle.audio.features.MFCC(8000, 3, 16, 8, n_mels=4), [SOUND], [floats(1, 25)], on=BOTH),
    net("bfloat16", in_bfloat16, [floats(8)], [TIES]),
    exported("bfloat16 weight", Bfloat16Weight, [floats(4, seed=1)], on=BOTH),
]
