"""ONNX's loops, branches, sequences and functions, against ONNX Runtime."""

import onnx
import pytest
from onnx_programs import FUNCTION, NO, PROGRAMS, floats, number, parsed
from recordings import assert_close

import oarlock

onnxruntime = pytest.importorskip("onnxruntime")


def load(text, backend="reference", **options):
    return oarlock.load(parsed(text).SerializeToString(), backend=backend, **options)


@pytest.mark.parametrize("backend", ["reference", pytest.param("native", marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", PROGRAMS)
def test_answers_as_onnx_runtime_does(name, backend):
    text, runs = PROGRAMS[name]
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.log_severity_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL, 4
    session, model = onnxruntime.InferenceSession(parsed(text).SerializeToString(), options), load(text, backend)
    for inputs in runs:
        wanted = session.run(None, {port.name: x for port, x in zip(model.inputs, inputs, strict=True)})
        for got, want in zip(model.run(*inputs), wanted, strict=True):
            assert_close(got, want, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "inputs", "cause"),
    [
        ("a branch that doesn't fit isn't taken", (NO, floats(3)), "Reshape 'p'"),
        ("a scan along other axes, and backwards", (floats(2), floats(2, 3), floats(4, 2)), "differ in length"),
        ("positions in a sequence are computed", (floats(2), floats(3), number(-4)), "outside the sequence"),
        ("splits into sequences", (floats(2, 5), number([6, -1])), "split doesn't fit"),
        ("a counted loop stacks", (number(2**62), floats(2)), "iteration"),
    ],
)
def test_a_run_that_the_model_cant_take(name, inputs, cause):
    model = load(PROGRAMS[name][0], limits=oarlock.Limits(iterations=100))
    with pytest.raises(oarlock.InputError, match=cause):
        model.run(*inputs)


def test_a_sequence_whose_tensors_are_known_needs_no_array():
    model = load(PROGRAMS["a sequence whose tensors are known"][0])
    assert not any(value.type.element for node in model._imported.graph.nodes for value in node.outputs)


def test_a_function_that_calls_itself():
    with pytest.raises(oarlock.ModelError, match="nested at least 33 deep"):
        load(f"g (float[N] x) => (float[N] y) {{ y = own.F(x) }} {FUNCTION} F (a) => (b) {{ b = own.F(a) }}")


def test_functions_that_unfold_without_end():
    levels = "".join(f"{FUNCTION} F{i} (a) => (c) {{ b = own.F{i + 1}(a) c = own.F{i + 1}(b) }}" for i in range(30))
    text = f"g (float x) => (float y) {{ y = own.F0(x) }} {levels} {FUNCTION} F30 (a) => (b) {{ b = Identity(a) }}"
    with pytest.raises(oarlock.ModelError, match="unfold to"):
        load(text, limits=oarlock.Limits(operators=1000))


def test_a_graph_that_is_handed_to_a_function_cant_take_its_names_for_the_callers():
    text = f"""g (bool c, float x, float z) => (float y) {{
        y = own.F<arm = t () => (float p) {{ p = Relu(x) }}>(c, z)
    }}
    {FUNCTION} F <arm> (c, x) => (y) {{ y = If<then_branch: graph = @arm, else_branch: graph = @arm>(c) }}"""
    with pytest.raises(oarlock.UnsupportedError, match="from outside"):
        load(text)


@pytest.mark.parametrize(("depth", "cause"), [(5, "nested at least 5 deep"), (60, "nested at least")])
def test_branches_nest_only_so_deep(depth, cause):
    model = parsed("g (bool c, float x) => (float y) { y = Relu(x) }")
    graph, inner = model.graph, parsed("t () => (float y) { y = Relu(x) }").graph
    for _ in range(depth):
        graph.node[0].CopyFrom(onnx.helper.make_node("If", ["c"], ["y"], then_branch=inner, else_branch=inner))
        graph = graph.node[0].attribute[0].g
    with pytest.raises(oarlock.ModelError, match=cause):
        oarlock.load(model.SerializeToString(), limits=oarlock.Limits(nesting=4))
