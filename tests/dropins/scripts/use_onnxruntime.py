"""What programs commonly ask of ONNX Runtime."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from notes import floats, note, note_error
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, InvalidProtobuf, NoSuchFile

TEXT = """
<ir_version: 8, opset_import: ["" : 17], producer_name: "hand", domain: "org.example", model_version: 3,
 doc_string: "Scales rows.", metadata_props: ["character": "a b", "empty": ""]>
scaler (float[batch, 3] x, int64[?] picks, float[3] gain) => (float[batch, 3] y, double[rows, 3] picked, bool[] large)
<float[3] gain = {1, 2, 3}, float limit = {0.5}>
{
    y = Mul(x, gain)
    rows = Gather(y, picks)
    picked = Cast<to = 11>(rows)
    large = Greater(y, limit)
}"""
CPU = "CPUExecutionProvider"
FEED = {"x": floats(2, 3), "picks": np.int64([1, 0, 1])}


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def settings(options, names):
    return {name: getattr(getattr(options, name), "name", getattr(options, name)) for name in names.split()}


for kind in (ort.GraphOptimizationLevel, ort.ExecutionMode, ort.ExecutionOrder):
    note(kind.__name__, {name: int(member) for name, member in kind.__members__.items()})
note("devices", ort.get_device(), ort.get_available_providers()[-1], ort.get_all_providers()[-1])
note("version", ort.__version__, ort.get_version_string())
ort.set_default_logger_severity(4)
ort.disable_telemetry_events()

LOGGING = "logid log_severity_level log_verbosity_level"
TUNING = """intra_op_num_threads inter_op_num_threads graph_optimization_level execution_mode execution_order
    enable_cpu_mem_arena enable_mem_pattern enable_mem_reuse enable_profiling optimized_model_filepath"""
options = ort.SessionOptions()
note("default options", settings(options, f"{LOGGING} {TUNING}"), settings(ort.RunOptions(), f"{LOGGING} terminate"))
options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
options.add_session_config_entry("session.intra_op.allow_spinning", "0")
note("an entry", options.get_session_config_entry("session.intra_op.allow_spinning"))
note_error("no entry", RuntimeError, options.get_session_config_entry, "absent")

model = onnx.parser.parse_model(TEXT)
model.graph.doc_string = "The graph."
onnx.save(model, "scaler.onnx")
session = ort.InferenceSession("scaler.onnx", sess_options=options, providers=[(CPU, {"use_arena": "0"})])
note("options", settings(session.get_session_options(), TUNING))
note("inputs", described(session.get_inputs()), described(session.get_overridable_initializers()))
note("outputs", described(session.get_outputs()[:2]), session.get_outputs()[2].type)
FACTS = "producer_name domain version description graph_name graph_description custom_metadata_map"
note("metadata", settings(session.get_modelmeta(), FACTS))
session.set_providers([CPU])
note("providers", session.get_providers(), session.get_provider_options())

results = session.run(None, FEED)
note("all outputs", type(results).__name__, results, session.run([], FEED, ort.RunOptions()))
note("some outputs", session.run(["large", "y"], FEED), session.run(output_names=("picked",), input_feed=FEED))
note("lists", session.run(None, {"picks": [0], "x": [[1.0, 2.0, 3.0]]}))
note("a view", session.run(["y"], {**FEED, "x": floats(3, 4).T}))
note("no rows", session.run(["picked"], {**FEED, "picks": np.int64([])}))
note("an initializer", session.run(["y"], {**FEED, "gain": floats(3)}), session.run(["y"], FEED))
note("earlier outputs", results)
with ThreadPoolExecutor(3) as pool:
    feeds = [{**FEED, "x": floats(rows, 3)} for rows in (2, 3, 4)]
    note("threads", list(pool.map(session.run, [["y"]] * 3, feeds)))

note_error("an input is missing", ValueError, session.run, None, {"x": FEED["x"]})
note_error("an unknown output", InvalidArgument, session.run, ["rows"], FEED)
WRONG = {
    "an unknown input": {"z": floats(1)},
    "an initializer that is no input": {"limit": floats(1)},
    "another dtype": {"x": FEED["x"].astype("float64")},
    "another rank": {"x": floats(3)},
    "another size": {"x": floats(2, 4)},
    "an index beyond the end": {"picks": np.int64([2])},
}
for name, change in WRONG.items():
    note_error(name, InvalidArgument, session.run, None, {**FEED, **change})
stop = ort.RunOptions()
stop.terminate = True
note_error("a stopped run", Fail, session.run, None, FEED, stop)

Path("modèle.bin").write_bytes(model.SerializeToString())
for name, source in {"a path": Path("modèle.bin"), "bytes": model.SerializeToString()}.items():
    note(name, ort.InferenceSession(source).run(["y"], FEED))
note_error("no file", NoSuchFile, ort.InferenceSession, "absent.onnx")
note_error("no model", InvalidProtobuf, ort.InferenceSession, "colour.png")
note_error("no path", TypeError, ort.InferenceSession, model)

model.graph.node[0].op_type, model.graph.node[0].domain = "Invented", "org.example"
model.opset_import.append(onnx.helper.make_opsetid("org.example", 1))
note_error("an unknown operator", Fail, ort.InferenceSession, model.SerializeToString())

OLD = """<ir_version: 3, opset_import: ["" : 8]>
    old (float[1] x, float[1] w) => (float[1] y) <float[1] w = {2}> { y = Add(x, w) }"""
session = ort.InferenceSession(onnx.parser.parse_model(OLD).SerializeToString())
note("weights among the inputs", described(session.get_inputs()), described(session.get_overridable_initializers()))
