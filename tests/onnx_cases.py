"""Runs ONNX's own operator tests, and counts the right, refused and wrong answers.

Those on tensors count, but for random, training and ai.onnx.ml ones. A wrong answer or an untyped exception fails.
"""

import argparse
import os
import pickle
import re
import sys
import traceback
import warnings
from collections import Counter, defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np

import oarlock
from oarlock.formats.onnx import ELEMENTS, read_model
from oarlock.formats.onnx.elements import BFLOAT16
from oarlock.frontends.sources import as_file

CACHE = Path(os.environ.get("OARLOCK_TEST_ONNX_CACHE", Path(__file__).parents[1] / "build"))
LEFT_OUT_DOMAINS = {"ai.onnx.ml", "ai.onnx.preview.training"}
LEFT_OUT_NAMES = re.compile("bernoulli|training")
BFLOAT16_RTOL = 2**-6
"""What ONNX's own runner allows."""


class Case(NamedTuple):
    name: str
    operators: list[str]
    model: bytes
    runs: list[tuple[list[np.ndarray], list[np.ndarray]]]
    rtol: float
    atol: float
    is_plain: bool
    """Whether NumPy has the dtypes of its inputs and outputs, and they are numbers."""


def collect():
    import onnx
    from onnx.backend.test.case.node import collect_testcases

    def array(given, port):
        """In the dtype that Oarlock holds it in."""
        given = onnx.numpy_helper.to_array(given) if isinstance(given, onnx.TensorProto) else np.asarray(given)
        element = ELEMENTS.get(port.type.tensor_type.elem_type)
        return given.astype(element.dtype) if element and element.is_narrow else given

    with warnings.catch_warnings(action="ignore"):
        tests = collect_testcases(None)
    for test in tests:
        graph, domains = test.model.graph, {opset.domain for opset in test.model.opset_import}
        codes = [port.type.tensor_type.elem_type for port in (*graph.input, *graph.output)]
        if all(codes) and not domains & LEFT_OUT_DOMAINS and not LEFT_OUT_NAMES.search(test.name):
            runs = [(list(map(array, x, graph.input)), list(map(array, y, graph.output))) for x, y in test.data_sets]
            is_plain = all(code in ELEMENTS and not ELEMENTS[code].is_narrow for code in codes)
            operators = sorted({node.op_type for node in graph.node})
            yield test.name, operators, test.model.SerializeToString(), runs, test.rtol, test.atol, is_plain


def all_cases():
    path = CACHE / f"onnx_cases_{version('onnx')}.pickle"
    if not path.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        (partial := path.with_suffix(f".{os.getpid()}")).write_bytes(pickle.dumps(list(collect())))
        partial.replace(path)
    return [Case(*fields) for fields in pickle.loads(path.read_bytes())]


def check(case, backend):
    model = oarlock.load(case.model, backend=backend, threads=1)
    ports = read_model(as_file(case.model, "program")).graph.outputs
    for inputs, expected in case.runs:
        for found, wanted, port in zip(model.run(*inputs), expected, ports, strict=True):
            assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape), (
                f"{found.dtype}{list(found.shape)} in place of {wanted.dtype}{list(wanted.shape)}"
            )
            if wanted.dtype.kind == "f":
                rtol = max(case.rtol, BFLOAT16_RTOL) if port.code == BFLOAT16.code else case.rtol
                np.testing.assert_allclose(found, wanted, rtol, case.atol)
            else:
                np.testing.assert_array_equal(found, wanted)


def outcome(case, backend):
    """The verdict and its reason. A valid model that is called broken, or whose inputs are, is answered wrongly."""
    try:
        with warnings.catch_warnings(action="error"):
            check(case, backend)
    except oarlock.UnsupportedError as error:
        return "refused", str(error).removeprefix("<program>").lstrip(": ")
    except (AssertionError, oarlock.Error) as error:
        return "wrong", " ".join(str(error).split())[:400] or traceback.format_exc(-2)
    except Exception:
        return "wrong", traceback.format_exc(-3)
    return "right", ""


def blamed(case, reason):
    """The operators that a refusal names."""
    if missing := re.search(r"doesn't have: (.*?)\. Register", reason):
        return re.findall(r"'(.*?)'", missing[1])
    return [next((x for x in case.operators if reason.startswith(f"{x} ")), None) or reason.rpartition(": ")[2]]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("match", nargs="?", default="", help="a regular expression, searched for in the cases' names")
    parser.add_argument("--operator", help="only cases with an operator whose whole name this expression matches")
    parser.add_argument("--backend", choices=("native", "reference"), default="native")
    parser.add_argument("--goal", type=float, default=0, help="fail unless so many percent are right")
    parser.add_argument("--verbose", "-v", action="store_true", help="give the reason for each refusal")
    options = parser.parse_args()
    cases = [case for case in all_cases() if re.search(options.match, case.name)]
    if options.operator:
        cases = [case for case in cases if any(re.fullmatch(options.operator, x) for x in case.operators)]

    counts, plain, refusals = Counter(), Counter(), defaultdict(int)
    for case in cases:
        verdict, reason = outcome(case, options.backend)
        counts[verdict] += 1
        plain[verdict] += case.is_plain
        if verdict == "wrong" or (verdict == "refused" and options.verbose):
            print(f"{verdict} {case.name}: {reason}", flush=True)
        for name in blamed(case, reason) if verdict == "refused" else ():
            refusals[name] += 1
    if refusals:
        print("Refused:", ", ".join(f"{name} {count}" for name, count in Counter(refusals).most_common()))
    shares = []
    for title, tally in (("All", counts), ("With NumPy's numeric dtypes", plain)):
        shares.append(100 * tally["right"] / max(tally.total(), 1))
        verdicts = f"{tally['right']} right ({shares[-1]:.1f}%), {tally['refused']} refused, {tally['wrong']} wrong"
        print(f"{title}, {options.backend}: of {tally.total()}, {verdicts}")
    return bool(counts["wrong"]) or not cases or min(shares) < options.goal


if __name__ == "__main__":
    sys.exit(main())
