// From the detector's map of scores to a box around each line of text.

const TEXT_SCORE = 0.3;
const LINE_SCORE = 0.6;
const LEAST_PIXELS = 10;
const GROWTH = 1.8;
const END_ROOM = 1.4; // The detector often leaves out a full stop.
const LEAST_RISE = 4; // Pixels. A line that rises by less counts as level.

const mean = (items, value) => items.reduce((sum, item) => sum + value(item), 0) / items.length;

/** Each box is its corners on the page, clockwise from the top left. They come in reading order. */
export function findBoxes({ data: scores, shape: [, , , width] }, { data: [scaleX, scaleY] }) {
  const onPage = (pixel) => [((pixel % width) + 0.5) / scaleX, (Math.floor(pixel / width) + 0.5) / scaleY];
  const boxes = Array.from(patches(scores, width))
    .filter((patch) => patch.length >= LEAST_PIXELS && mean(patch, (pixel) => scores[pixel]) > LINE_SCORE)
    .map((patch) => boxAround(patch.map(onPage)));
  return inReadingOrder(boxes);
}

/** Each connected patch of text, as the numbers of its pixels. */
function* patches(scores, width) {
  const unseen = Uint8Array.from(scores, (score) => score > TEXT_SCORE);
  for (let start = unseen.indexOf(1); start >= 0; start = unseen.indexOf(1, start)) {
    const patch = [start];
    unseen[start] = 0;
    for (const pixel of patch) {
      const column = pixel % width;
      for (const next of [
        column > 0 ? pixel - 1 : -1,
        column < width - 1 ? pixel + 1 : -1,
        pixel - width,
        pixel + width,
      ]) {
        if (!unseen[next]) continue;
        unseen[next] = 0;
        patch.push(next);
      }
    }
    yield patch;
  }
}

/** The box leans as the line does, and grows from its core. */
function boxAround(points) {
  const [cos, sin] = directionOf(points);
  const [left, right] = extent(points, cos, sin);
  const [top, bottom] = extent(points, -sin, cos);
  const margin = 0.5 + (GROWTH * (right - left) * (bottom - top)) / (2 * (right - left + bottom - top));
  const [x0, x1, y0, y1] = [left - END_ROOM * margin, right + END_ROOM * margin, top - margin, bottom + margin];
  return [
    [x0, y0],
    [x1, y0],
    [x1, y1],
    [x0, y1],
  ].map(([x, y]) => [x * cos - y * sin, x * sin + y * cos]);
}

/** That of the points' principal axis. A lone character has none, and counts as level. */
function directionOf(points) {
  const middle = [0, 1].map((axis) => mean(points, (point) => point[axis]));
  const moment = (a, b) => mean(points, (point) => (point[a] - middle[a]) * (point[b] - middle[b]));
  const [xx, xy, yy] = [moment(0, 0), moment(0, 1), moment(1, 1)];
  const angle = Math.atan2(2 * xy, xx - yy) / 2;
  const [along, across] = [1, -1].map((sign) => xx + yy + sign * Math.hypot(2 * xy, xx - yy));
  const [start, end] = extent(points, Math.cos(angle), Math.sin(angle));
  const isLevel = along < 4 * across || Math.abs(Math.sin(angle)) * (end - start) < LEAST_RISE;
  return isLevel ? [1, 0] : [Math.cos(angle), Math.sin(angle)];
}

function extent(points, cos, sin) {
  const distances = points.map(([x, y]) => x * cos + y * sin);
  return [Math.min, Math.max].map((pick) => distances.reduce((a, b) => pick(a, b)));
}

/** From the top, and from the left among boxes that start within half a line's height. */
function inReadingOrder(boxes) {
  const level = (box) => (box[0][1] + box[3][1]) / 2;
  const rows = [];
  for (const box of boxes.sort((a, b) => level(a) - level(b))) {
    const first = rows.at(-1)?.[0];
    if (first && level(box) < first[3][1]) rows.at(-1).push(box);
    else rows.push([box]);
  }
  return rows.flatMap((row) => row.sort((a, b) => a[0][0] - b[0][0]));
}
