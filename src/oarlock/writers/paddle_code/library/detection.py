"""The steps of detectors. NumPy chooses the boxes and Paddle gathers them, so gradients pass through those chosen."""

import numpy as np
import paddle


def prior_boxes(size, image_size, shapes, steps=None, centre=(0.5, 0.5)):
    """The [height, width, boxes, 4] default boxes of a map, in pixels. `shapes` holds their widths and heights."""
    across, down = steps or (image_size[1] / size[1], image_size[0] / size[0])
    rows, columns = paddle.arange(size[0], dtype="float32"), paddle.arange(size[1], dtype="float32")
    y, x = paddle.meshgrid((rows + centre[1]) * down, (columns + centre[0]) * across)
    corners = paddle.to_tensor([[-width / 2, -height / 2, width / 2, height / 2] for width, height in shapes])
    return paddle.stack([x, y, x, y], -1).unsqueeze(2) + corners


def overlaps(box, others, inclusive, needs_area):
    """Intersection over union. The far corner of an `inclusive` box is a pixel of it."""

    def area(boxes):
        sides = boxes[..., 2:] - boxes[..., :2]
        return np.where((sides < 0).any(-1), 0, (sides + inclusive).prod(-1))

    gaps = np.minimum(box[2:], others[:, 2:]) - np.maximum(box[:2], others[:, :2])
    if needs_area:
        apart = ~(gaps + inclusive > 0).all(1)
    else:
        apart = ((others[:, :2] > box[2:]) | (others[:, 2:] < box[:2])).any(1)
    common = (gaps + inclusive).prod(1)
    with np.errstate(all="ignore"):
        return np.where(apart, 0, common / (area(box) + area(others) - common))


def survivors(boxes, overlap, inclusive=False, shrink=1.0, limit=None, needs_area=False):
    """Non-maximum suppression: the positions of the boxes, best first, that overlap no better one that is kept."""
    kept, overlap = [], np.float32(overlap)
    for position, box in enumerate(boxes):
        if len(kept) == limit:
            break
        if (overlaps(box, boxes[kept], inclusive, needs_area) <= overlap).all():
            kept.append(position)
            if shrink < 1 and overlap > 0.5:
                overlap *= np.float32(shrink)
    return np.array(kept, "int64")


def best_first(scores, positions, limit):
    return positions[np.argsort(-scores[positions], kind="stable")][:limit]


def gather_rows(x, positions):
    return paddle.gather(x, paddle.to_tensor(positions, "int64")) if len(positions) else x[:0]


def detect(scores, boxes, threshold, candidates=None, background=-1, **suppression):
    """Suppression within each class, from [images, classes, boxes] scores and the boxes that the classes share.

    Gives rows of label, score and box; the numbers of those boxes; and the offsets of each image's rows. The first two
    have room for all that could be found, and end in zeros.
    """
    images, classes, count = scores.shape
    flat, places, limit = scores.numpy().reshape(-1), boxes.numpy(), suppression.get("limit")
    found, offsets = [], [0]
    for image in range(images):
        kept = []
        for label in sorted(set(range(classes)) - {background}):
            start = (image * classes + label) * count
            ranked = best_first(flat, start + np.flatnonzero(flat[start : start + count] > threshold), candidates)
            kept.extend(ranked[survivors(places[image, ranked - start], **suppression)])
        best = set(best_first(flat, np.array(kept, "int64"), limit))
        found.extend(position for position in kept if position in best)
        offsets.append(len(found))
    found = np.array(found, "int64")
    numbers = found // (classes * count) * count + found % count
    room = classes * (count if candidates is None else min(count, candidates))
    spare = images * (room if limit is None else min(room, limit)) - len(found)
    rows = paddle.zeros([spare, 6], boxes.dtype)
    if len(found):
        labels = paddle.to_tensor(found[:, None] // count % classes).astype(boxes.dtype)
        columns = [labels, gather_rows(scores.reshape([-1, 1]), found), gather_rows(boxes.reshape([-1, 4]), numbers)]
        rows = paddle.concat([paddle.concat(columns, 1), rows])
    return rows, paddle.to_tensor(np.pad(numbers, (0, spare))[:, None]), paddle.to_tensor(offsets, "int64")


def trim_rows(rows, offsets, marks_empty=False):
    """The rows that the offsets cover, and the offsets. If there are none, one -1 may mark that."""
    if marks_empty and int(offsets[-1]) == 0:
        return paddle.full([1, 1], -1, rows.dtype), paddle.arange(2)
    return rows[: int(offsets[-1])], offsets


def row_images(counts):
    """The number of the image that each row belongs to."""
    return paddle.to_tensor(np.repeat(np.arange(len(counts)), counts), "int64")


def suppress(boxes, offsets, **suppression):
    """Whether each box is kept. The boxes of each group come best first."""
    kept, boxes, offsets = np.zeros(boxes.shape[0], bool), boxes.numpy(), offsets.tolist()
    for group, start in enumerate(offsets[:-1]):
        kept[start + survivors(boxes[start : offsets[group + 1]], **suppression)] = True
    return paddle.to_tensor(kept)


def rank(scores, groups, count, limit=None, threshold=None, last_first=False, keeps_order=False):
    """The best items of each of `count` groups: their flat positions, scores and groups, and each group's offset."""
    flat, groups = scores.numpy().reshape(-1), np.broadcast_to(groups.numpy(), scores.shape).reshape(-1)
    passing = np.arange(len(flat)) if threshold is None else np.flatnonzero(flat > threshold)
    passing = passing[::-1] if last_first else passing
    picked = [best_first(flat, passing[groups[passing] == group], limit) for group in range(count)]
    positions = np.concatenate([np.zeros(0, "int64"), *(map(np.sort, picked) if keeps_order else picked)])
    offsets = paddle.to_tensor(np.cumsum([0, *map(len, picked)], dtype="int64"))
    chosen = gather_rows(scores.reshape([-1]), positions)
    return paddle.to_tensor(positions), chosen, paddle.to_tensor(groups[positions]), offsets


def bin_spans(first, last, bins, size, scale, by_position):
    """The pixels that each bin of a region touches along one axis."""

    def rounded(number):
        return np.trunc(number + np.copysign(np.float32(0.5), number))

    counts, scale, one = np.arange(bins + 1, dtype="float32"), np.float32(scale), np.float32(1)
    if by_position:
        start, stop = rounded(first) * scale, (rounded(last) + one) * scale
        edges, origin = counts * (max(stop - start, np.float32(0.1)) / np.float32(bins)) + start, 0
    else:
        origin = rounded(first * scale)
        edges = counts * (max(rounded(last * scale) - origin + one, one) / np.float32(bins))
    bounds = np.array([np.floor(edges[:-1]), np.ceil(edges[1:])]) + origin
    return list(map(slice, *np.fmin(np.fmax(bounds, 0), size).astype("int64").tolist()))


def roi_pool(x, boxes, images, bins, scale, by_position=False):
    """The maximum of each bin of each region. `by_position` takes the mean instead, of other channels for each bin."""
    maps, cells = x.numpy(), bins[0] * bins[1]
    channels = x.shape[1] // cells if by_position else x.shape[1]
    if not boxes.shape[0]:
        return paddle.zeros([0, channels, *bins], x.dtype)
    numbers = np.arange(maps.size).reshape(maps.shape)
    items, targets, shares = [np.zeros(1, "int64")], [np.zeros(1, "int64")], [np.zeros(1)]
    for region, (box, image) in enumerate(zip(boxes.numpy(), images.tolist())):
        rows, columns = (bin_spans(*box[1 - i :: 2], bins[i], x.shape[2 + i], scale, by_position) for i in (0, 1))
        for cell, (i, j) in enumerate(np.ndindex(*bins)):
            window = (image, slice(cell, None, cells) if by_position else slice(None), rows[i], columns[j])
            if numbers[window].size:
                taken = numbers[window].reshape(channels, -1)
                if not by_position:
                    taken = np.take_along_axis(taken, maps[window].reshape(channels, -1).argmax(1)[:, None], 1)
                items.append(taken.reshape(-1))
                targets.append(np.repeat((region * channels + np.arange(channels)) * cells + cell, taken.shape[1]))
                shares.append(np.full(taken.size, 1 / taken.shape[1]))
    terms = gather_rows(x.reshape([-1]), np.concatenate(items)) * paddle.to_tensor(np.concatenate(shares), x.dtype)
    sums = paddle.zeros([boxes.shape[0] * channels * cells], x.dtype)
    return paddle.index_add(sums, paddle.to_tensor(np.concatenate(targets)), 0, terms).reshape([-1, channels, *bins])
