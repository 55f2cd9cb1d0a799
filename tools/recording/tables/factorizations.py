"""`paddle.linalg`. `tools/api_walk` has many more calls."""

import numpy as np
import paddle
from cases import floats
from cases import net as any_net
from paddle import linalg


def net(name, build, *inputs, on="paddle2 paddle3", refused=False):
    return any_net(name, build, inputs, on=on, refused=refused)


def solutions(a, b):
    return [
        *(linalg.solve(a, b), linalg.solve(a, b[0]), linalg.solve(a, b[..., 0]), linalg.solve(a, b[0, :, 0])),
        *(linalg.triangular_solve(a, b), linalg.triangular_solve(a, b[0], False, True, True)),
        *(linalg.cholesky_solve(b, a), linalg.cholesky_solve(b, a, True)),
    ]


def eigenvalues(a):
    """Rounding decides the vectors' signs, and the order of a general matrix's values, so none of those is kept."""
    results = [linalg.eigvals(a).abs().sort(), linalg.eigvalsh(a)]
    for values, vectors in (linalg.eig(a), linalg.eigh(a), linalg.eigh(a, "U")):
        scaled = vectors * values.unsqueeze(-2).astype(vectors.dtype)
        results += [values.abs().sort(), paddle.matmul(scaled, vectors.conj(), transpose_y=True)]
    return results


def factors(x):
    lu, pivots, infos = linalg.lu(x, get_infos=True)
    triangles = *linalg.qr(x), *linalg.qr(x, "complete"), linalg.qr(x, "r")
    return [*linalg.svd(x), *linalg.svd(x, True), *triangles, lu, pivots, infos, *linalg.lu_unpack(lu, pivots)]


def later_functions(a, b):
    solved = [linalg.lu_solve(b, *linalg.lu(a.flip(1)), trans) for trans in "NTC"]
    return [*solved, *paddle.compat.slogdet(a), linalg.det(a), linalg.inv(a), linalg.matrix_power(a, -2)]


def ranks(x, limits):
    return [linalg.matrix_rank(x), linalg.matrix_rank(x, 2.0), linalg.matrix_rank(x, limits)]


def later_ranks(x):
    limits = {"atol": 0.1, "rtol": 0.6}, {"atol": 2.0}, {"rtol": 0.6}
    return [*(linalg.matrix_rank(x, **given) for given in limits), linalg.svdvals(x)]


A, B = floats(2, 3, 3) + 3 * np.eye(3, dtype="f"), floats(2, 3, 2)
POSITIVE, TALL, SIDES = A @ A.swapaxes(1, 2), floats(2, 4, 3), floats(2, 4, 2)
DEFICIENT = np.stack([TALL[0][:, [0, 1, 0]], TALL[1]])
COMPLEX = (A + 1j * floats(2, 3, 3, seed=1)).astype(np.complex64)

CASES = [
    net("solutions", solutions, A, B),
    net("solve for vectors", linalg.solve, A, floats(2, 3)),
    net("solve singular", linalg.solve, A * 0, B, refused=True),
    net("determinants", lambda a: [linalg.det(a), linalg.det(a[0]), linalg.slogdet(a), linalg.slogdet(a * 0)], -A),
    net("powers", lambda a: [linalg.matrix_power(a, n) for n in (0, 1, 6, -3)], A),
    net("cholesky", lambda a: [linalg.cholesky(a), linalg.cholesky(a, True)], POSITIVE + np.triu(A, 1) / 20),
    net("cholesky indefinite", linalg.cholesky, -POSITIVE, refused=True),
    net("eigenvalues", eigenvalues, A),
    net("eigenvalues of complex", eigenvalues, COMPLEX),
    net("factors of tall", factors, TALL),
    net("factors of wide", factors, floats(2, 4)),
    net("factors of complex", factors, COMPLEX[0], on="paddle3"),
    net("lu of singular", lambda a: linalg.lu(a, get_infos=True), np.tril(A, -1)),
    net("later functions", later_functions, A, B, on="paddle3"),
    net("later functions of complex", later_functions, COMPLEX, COMPLEX[..., :2].copy(), on="paddle3"),
    net("ranks", ranks, DEFICIENT, np.float32([0.1, 2.5])),
    net("rank of hermitian", lambda a: linalg.matrix_rank(a, 3.0, True), A),
    net("later ranks", later_ranks, DEFICIENT, on="paddle3"),
    net("least squares", lambda x, y: linalg.lstsq(x, y, driver="gelsd"), TALL, SIDES),
    net("least squares of wide", lambda x, y: linalg.lstsq(x, y, driver="gelss")[::2], floats(2, 4), floats(2, 1)),
    net("least squares of deficient", lambda x, y: linalg.lstsq(x, y, 1e-4, "gelsd"), DEFICIENT, SIDES, on="paddle3"),
    net("composed", lambda x: [linalg.pinv(x), linalg.cond(x), linalg.corrcoef(x[0])], TALL),
]
