import copy
import os
import pickle
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from programs import op, write_model
from recordings import RECORDED, assert_same, read_recordings
from specimens import FORMATS, assert_answers, files_of, tar_of, write

import oarlock
from oarlock.cli.demo import MODEL

X = np.float32([[1, -2, 3]])
ONE_OF_EACH_TABLE = {x.table: x for x in read_recordings(RECORDED) if "run0/out0" in x.keys}
RELEASED = RECORDED / "pickles_f001559.tar.xz"
"""Format 1 as that commit wrote it: `small_model`, and the specimens from each source. It is never written again."""


def released(name):
    with tarfile.open(RELEASED) as archive:
        return pickle.load(archive.extractfile(f"{name.replace(' ', '_')}.pickle"))


def copied(model):
    return pickle.loads(pickle.dumps(model))


def small_model(folder):
    operators = [op("elementwise_add", {"X": "x", "Y": "w"}, {"Out": "sum"}), op("relu", {"X": "sum"}, {"Out": "y"})]
    write_model(folder, {"x": ("float32", [-1, 3])}, operators, ["y"], {"w": np.float32([10, -20, 30])})
    return oarlock.load(folder, outputs=["sum"], threads=1, limits=oarlock.Limits(run_bytes=10_000))


@pytest.mark.filterwarnings("ignore:.*takes its .* filler")
@pytest.mark.parametrize("recording", ONE_OF_EACH_TABLE.values(), ids=str)
def test_a_pickle_needs_no_file(recording, tmp_path):
    recording.write_files(tmp_path)
    stored = pickle.dumps(oarlock.load(tmp_path, backend="reference"))
    shutil.rmtree(tmp_path)
    inputs, wanted = recording.runs()[0]
    for got, want in zip(copied(pickle.loads(stored)).run(*inputs), wanted, strict=True):
        assert_same(got, want)


def test_a_model_from_any_source_pickles(tmp_path, random, monkeypatch):
    program, weights, x = Path(MODEL), Path(MODEL).with_suffix(".pdiparams"), random.random((1, 1, 32, 50))
    with tarfile.open(tmp_path / "modèle.tar", "w") as archive:
        for file in (program, weights):
            archive.add(file, f"digits/{file.name}")
    monkeypatch.chdir(program.parent)
    sources = [
        [program.read_bytes(), weights.read_bytes()],
        [program.read_bytes(), weights],
        [program.name],
        ["."],
        [f"../{program.parent.name}/{program.name}", weights],
        [tmp_path / "modèle.tar"],
        [(tmp_path / "modèle.tar").read_bytes()],
    ]
    models = [oarlock.load(*source) for source in sources]
    monkeypatch.chdir(tmp_path)
    for model in models:
        np.testing.assert_array_equal(copied(model).run(x)[0], model.run(x)[0])


def with_a_flipped_bit(data):
    return data[:-1] + bytes([data[-1] ^ 1])


@pytest.mark.parametrize("format", FORMATS)
def test_pickling_names_a_file_that_has_changed_or_gone(tmp_path, format):
    files = files_of(format)
    model = oarlock.load(write(tmp_path, files), backend="reference")
    for name in dict.fromkeys([min(files), max(files)]):
        file, times = tmp_path / name, (tmp_path / name).stat()
        file.write_bytes(with_a_flipped_bit(files[name]))
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
        with pytest.raises(oarlock.ModelError, match=f"^pickling .*{re.escape(str(file))} has changed"):
            pickle.dumps(model)
        file.unlink()
        with pytest.raises(oarlock.ModelError, match=f"^pickling .*{re.escape(str(file))}: "):
            pickle.dumps(model)
        file.write_bytes(files[name])
    assert_answers(copied(model), format)


def test_pickling_reads_an_archive_again(tmp_path, monkeypatch):
    files, archive = files_of("paddle"), tmp_path / "model.tar"
    archive.write_bytes(tar_of(files))
    monkeypatch.chdir(tmp_path)
    model = oarlock.load(archive.name, backend="reference")
    monkeypatch.chdir(tmp_path.parent)
    archive.write_bytes(tar_of({"README": b"Only the model's own files count.", **files}))
    assert_answers(copied(model), "paddle")
    archive.write_bytes(tar_of({name: with_a_flipped_bit(data) for name, data in files.items()}))
    with pytest.raises(oarlock.ModelError, match=r"model\.tar/.* has changed"):
        pickle.dumps(model)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_model_runs_explains_and_is_copied_without_its_files(tmp_path, duplicate):
    model = small_model(tmp_path)
    shutil.rmtree(tmp_path)
    other = duplicate(model)
    assert other.run(X)["sum"].tolist() == [[11, -22, 33]]
    assert other.inputs == model.inputs and other.inputs is not model.inputs
    with pytest.raises(oarlock.InputError, match="elementwise_add"):
        other.run(np.ones((1, 4), np.float32))


@pytest.mark.parametrize("stored", [False, True])
def test_the_arguments_of_load_are_kept(tmp_path, stored):
    model = released("arguments") if stored else copied(small_model(tmp_path))
    assert model.run(X)["sum"].tolist() == [[11, -22, 33]]
    with pytest.raises(oarlock.InputError, match="the limit is 10,000"):
        model.run(X.repeat(1000, 0))


def test_a_released_pickle_is_float32(monkeypatch):
    monkeypatch.setenv("OARLOCK_PRECISION", "fast")
    assert released("arguments")._precision == "float32"


@pytest.mark.parametrize("name", [*FORMATS, "pir.bytes", "paddle.tar"])
def test_a_released_pickle_gives_the_frameworks_answers(name):
    assert_answers(released(name), name.partition(".")[0])
