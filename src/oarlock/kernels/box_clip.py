"""Clips each image's boxes to that image."""

from __future__ import annotations

from oarlock import ops
from oarlock.ir import INT64, TensorType, product
from oarlock.jit import Floats, Int, Ints, maths
from oarlock.kernels.checks import checked_offsets
from oarlock.kernels.integers import stored
from oarlock.kernels.lowering import lowers
from oarlock.program.kernel import Kernel
from oarlock.program.plan import Plan
from oarlock.program.tensor import TensorRef


def clip(k: Kernel, /, boxes: Floats, info: Floats, offsets: Ints, y: Floats, images: Int, row_size: Int) -> None:
    with k.share(images) as image:
        height, width, scale = (info[image * 3 + field] for field in range(3))
        sides = width / scale, height / scale
        lasts = [maths.where(side - maths.floor(side) >= 0.5, 0, -1) + maths.floor(side) for side in sides]
        with k.loop(offsets[image] * row_size, offsets[image + 1] * row_size, 2) as corner:
            for axis, last in enumerate(lasts):
                place = boxes[corner + axis]
                y[corner + axis] = maths.maximum(maths.where(last < place, last, place), 0)


@lowers(ops.BoxClip, when=lambda _, boxes, *__: boxes.rank > 1, runs_when_empty=True)
def lower_box_clip(plan: Plan, op: ops.BoxClip, boxes: TensorRef, info: TensorRef, *others: TensorRef) -> None:
    (*given, y), rows = others, boxes.shape[0]
    offsets = stored(plan, TensorRef(TensorType(INT64, (2,), items=(0, rows))))
    if given:
        offsets = checked_offsets(plan, plan.either(given[0].size, given[0], offsets), rows)
    images = offsets.size - 1
    plan.launch(plan.compile(clip), images, 4 * y.size, boxes, info, offsets, y, images, product(boxes.shape[1:]))
