"""Small ONNX models with loops, branches, sequences and functions, in ONNX's text form, and inputs for each."""

import numpy as np
import onnx.parser


def parsed(text, opset=18):
    """The name `none` leaves an input out, since older parsers can't at the start of a list."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]>\n{text}')
    for node in model.graph.node:
        node.input[:] = ["" if name == "none" else name for name in node.input]
    return model


def floats(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def number(value):
    return np.array(value, np.int64)


YES, NO = np.array(True), np.array(False)
FUNCTION = '<domain: "own", opset_import: ["": 18, "own": 1]>'

PROGRAMS = {
    "branches read outer tensors": (
        """g (bool c, float[N] x) => (float[N] y, float[M] z) <float[1] w = {3}> {
            a = Relu(x)
            y, z = If(c) <
                then_branch = t () => (float[N] p, float[N] q) { p = Mul(a, w) q = Identity(x) },
                else_branch = e () => (float[N] p, float[1] q) <float[1] v = {5}> { p = Sub(a, v) q = Add(v, w) }>
        }""",
        [(YES, floats(3)), (NO, floats(4))],
    ),
    "a branch that doesn't fit isn't taken": (
        """g (bool c, float[N] x) => (float[N] y) <float[2] u = {1, 2}, int64[1] s = {3}> {
            y = If(c) <
                then_branch = t () => (float[N] p) { p = Relu(x) },
                else_branch = e () => (float[3] p) { p = Reshape(u, s) }>
        }""",
        [(YES, floats(3))],
    ),
    "a counted loop stacks": (
        """g (int64 n, float[2] x) => (float[2] y, float[T, 2] z) {
            y, z = Loop(n, , x) <body = b (int64 i, bool c, float[2] s) => (bool d, float[2] t, float[2] u) {
                d = Identity(c) t = Add(s, x) u = Mul(t, s)
            }>
        }""",
        [(number(3), floats(2)), (number(0), floats(2)), (number(-1), floats(2)), (number(1), floats(2))],
    ),
    "a loop's state grows until its condition fails": (
        """g (bool go, int64 n, float[1] x) => (float[M] y) {
            y = Loop(none, go, x) <body = b (int64 i, bool c, float[K] s) => (bool d, float[L] t) {
                d = Less(i, n) t = Concat<axis = 0>(s, s)
            }>
        }""",
        [(YES, number(2), floats(1)), (NO, number(2), floats(1))],
    ),
    "loops nest, and swap their state": (
        """g (int64 n, float[N] x, float[N] w) => (float[N] y, float[N] z) {
            y, z = Loop(n, , x, w) <body = b (int64 i, bool c, float[N] p, float[N] q)
                => (bool d, float[N] r, float[N] s) {
                d = Identity(c) s = Identity(p)
                r = Loop(i, , q) <body = inner (int64 j, bool e, float[N] u) => (bool f, float[N] v) {
                    f = Identity(e) v = Add(u, x)
                }>
            }>
        }""",
        [(number(4), floats(3), floats(3) + 1)],
    ),
    "a scan along other axes, and backwards": (
        """g (float[2] s, float[2, T] x, float[T, 2] w) => (float[2] t, float[2, T] y, float[T, 2] z) {
            t, y, z = Scan(s, x, w) <
                num_scan_inputs = 2, scan_input_axes = [-1, 0], scan_input_directions = [1, 0],
                scan_output_axes = [1, 0], scan_output_directions = [0, 1],
                body = b (float[2] a, float[2] p, float[2] q) => (float[2] c, float[2] d, float[2] e) {
                    c = Add(a, p) d = Mul(c, q) e = Sub(d, s)
                }>
        }""",
        [(floats(2), floats(2, 3), floats(3, 2))],
    ),
    "a sequence whose tensors are known": (
        """g (float[2] a, float[3] b) => (float[M] y, float[K] z, int64 n) <int64 first = {0}, int64 back = {-2}> {
            s = SequenceConstruct(a, b) r = Relu(a)
            t = SequenceInsert(s, r, first) u = SequenceInsert(t, b) v = SequenceErase(u, back)
            y = ConcatFromSequence<axis = 0>(v) z = SequenceAt(u, back) n = SequenceLength(v)
        }""",
        [(floats(2), floats(3))],
    ),
    "positions in a sequence are computed": (
        """g (float[2] a, float[3] b, int64 i) => (float[M] y, float[K] z, float[L] w) {
            s = SequenceConstruct(a, b, a) r = Relu(b)
            t = SequenceInsert(s, r, i) u = SequenceErase(s, i) v = SequenceErase(t)
            y = ConcatFromSequence<axis = 0>(v) z = SequenceAt(s, i) w = ConcatFromSequence<axis = -1>(u)
        }""",
        [(floats(2), floats(3), number(i)) for i in (0, 2, -1, -3)],
    ),
    "a loop fills a sequence": (
        """g (int64 n, float[2] x) => (float[2, T] y) {
            e = SequenceEmpty()
            s, z = Loop(n, , e, x) <body = b (int64 i, bool c, seq(float[2]) p, float[2] q)
                => (bool d, seq(float[2]) r, float[2] t) { d = Identity(c) t = Add(q, x) r = SequenceInsert(p, t) }>
            y = ConcatFromSequence<axis = -1, new_axis = 1>(s)
        }""",
        [(number(3), floats(2))],
    ),
    "splits into sequences": (
        """g (float[2, N] x, int64[K] sizes) => (float[A, 2] a, float[2, B] b, float[2, C] c, float[N] d)
            <int64 two = {2}, int64 last = {-1}> {
            p = SplitToSequence<axis = 1, keepdims = 0>(x) a = ConcatFromSequence<axis = 0, new_axis = 1>(p)
            q = SplitToSequence<axis = -1>(x, two) b = SequenceAt(q, last)
            r = SplitToSequence<axis = 1>(x, sizes) c = SequenceAt(r, last)
            s = SplitToSequence<keepdims = 0>(x) d = SequenceAt(s, last)
        }""",
        [(floats(2, 5), number([1, 0, 4])), (floats(2, 4), number([4]))],
    ),
    "a sequence is mapped": (
        """g (float[2] a, float[3] b, float[1] w) => (float[M] y) {
            s = SequenceConstruct(a, b)
            t = SequenceMap(s, w, s) <body = f (float[N] p, float[1] q, float[N] r) => (float[N] v) {
                u = Add(p, q) v = Mul(u, r)
            }>
            y = ConcatFromSequence<axis = 0>(t)
        }""",
        [(floats(2), floats(3), floats(1))],
    ),
    "an optional leaves a branch": (
        """g (bool c, float[2] x) => (bool h, float[2] y) {
            o = If(c) <
                then_branch = t () => (optional(float[2]) p) { r = Relu(x) p = Optional(r) },
                else_branch = e () => (optional(float[2]) p) { p = Optional<type = float[2]>() }>
            h = OptionalHasElement(o)
            y = If(h) <
                then_branch = t () => (float[2] p) { p = OptionalGetElement(o) },
                else_branch = e () => (float[2] p) { p = Add(x, x) }>
        }""",
        [(YES, floats(2)), (NO, floats(2))],
    ),
    "functions pass attributes on": (
        f"""g (float[N] x) => (float[N] y, float[N] z) {{ y = own.Twice<slope = 0.5>(x) z = own.Leak(x) }}
        {FUNCTION} Twice <slope> (a) => (c) {{
            b = own.Leak<rate: float = @slope>(a) c = own.Leak<rate: float = @slope>(b)
        }}
        {FUNCTION} Leak <rate: float = 0.25> (x) => (y) {{ y = LeakyRelu<alpha: float = @rate>(x) }}""",
        [(floats(5),)],
    ),
    "nodes stand out of order": ("g (float[N] x) => (float[N] y) { y = Add(a, x) a = Relu(x) }", [(floats(3),)]),
}
