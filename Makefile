PYTHON ?= python3
# Folders of recorded cases and their checker, which aren't part of the project. `test-all` uses them if they are there.
SHARED ?= ../shared
# A folder that holds ppocr_v4_det, ppocr_v4_rec and ppocr_v2_cls, for `bench`.
MODELS ?= $(wildcard $(SHARED)/cases/paddle_models)
# Paddle 2.6 exports the benchmark's models, and needs Python 3.12 or older.
PADDLE_PYTHON ?= $(PYTHON)
# A Python that has LiteRT and onnx2tf, for `bench`.
WITH_LITERT ?= build/litert/bin/python
# For `bench-paddle`, `bench-caffe` and `dropins`.
THREADS ?= 1
# For the script or the tests that a target runs.
ARGS ?=
# For `test-guards`.
SIDES ?= before after
# For `fuzz`.
MINUTES ?= 10
SEED ?= 1

BIN := .venv/bin
PADDLE := build/paddle/bin
NATIVE_TESTS := tests/kernels tests/test_bands.py::test_random_chains tests/test_passes.py tests/test_recorded.py
FUZZ := $(BIN)/python tools/fuzz/fuzz.py
CHECK := $(BIN)/python $(SHARED)/check_cases.py

.PHONY: demo test lint test-all test-slow test-guards test-rounds test-fuzz test-ray test-export test-arm test-shared
.PHONY: onnx-models test-onnx-models
.PHONY: test-onnx test-windows test-oldest fuzz bench bench-paddle bench-caffe docs clean

demo: .venv/.installed
	$(BIN)/oarlock demo

test: lint
	$(BIN)/pytest -q -n auto

lint: .venv/.dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

test-all: test test-slow test-guards test-rounds test-fuzz test-ray test-export test-arm test-shared
test-all: test-onnx test-windows test-oldest

test-slow: .venv/.dev
	$(BIN)/pytest -q -n auto -m slow

test-guards: .venv/.dev
	for side in $(SIDES); do $(BIN)/pytest -q -n auto --guard-pages $$side $(NATIVE_TESTS) || exit; done

test-rounds: .venv/.dev
	OARLOCK_TEST_ROUNDS=8 $(BIN)/pytest -q -n auto $(NATIVE_TESTS)

test-export: .venv/.link
	$(BIN)/pytest -q -n auto -m toolchain tests/export

test-onnx: .venv/.dev
	$(BIN)/python tests/onnx_cases.py --goal 85 --backend reference $(ARGS)
	$(BIN)/python tests/onnx_cases.py --goal 85 $(ARGS)

test-fuzz: .venv/.dev
	$(FUZZ) mutants --cases 1500
	$(FUZZ) onnx --cases 1500
	$(FUZZ) sizes --cases 600
	$(FUZZ) onnx-sizes --cases 300
	$(FUZZ) graphs --cases 200

fuzz: .venv/.dev
	$(FUZZ) mutants --seed $(SEED) --minutes $(MINUTES)
	$(FUZZ) onnx --seed $(SEED) --minutes $(MINUTES)
	$(FUZZ) sizes --seed $(SEED) --minutes $(MINUTES)
	$(FUZZ) onnx-sizes --seed $(SEED) --minutes $(MINUTES)
	$(FUZZ) graphs --seed $(SEED) --cases 10000

test-ray: .venv/.ray
	$(BIN)/pytest -q -m ray tests/test_ray.py

test-arm: .venv/.dev
	tools/test_on_arm.sh $(BIN)/python build/arm

test-windows: .venv/.installed
	tools/test_on_windows.sh $(BIN)/python build/windows -n auto $(ARGS)

test-oldest: build/oldest/.installed
	build/oldest/bin/pytest -q -n auto $(ARGS)

test-shared: .venv/.link
ifeq ($(wildcard $(SHARED)/check_cases.py),)
	@echo "No cases in $(SHARED): skipped."
else
	$(CHECK) $(SHARED)/cases/paddle_* $(SHARED)/cases/found/meanings
	$(CHECK) $(SHARED)/cases/paddle_operators --backend reference
	$(CHECK) $(SHARED)/cases/paddle_models --match '^(ppocr_v4_|ppocr_v2_cls$$|mtcnn_)' --backend reference
	$(CHECK) $(SHARED)/cases/caffe_*
	$(CHECK) $(SHARED)/cases/caffe_layers --backend reference
	OARLOCK_TEST_CASES=$(abspath $(SHARED))/cases $(BIN)/pytest -q -m shared
endif

include tools/conformance/rules.mk tools/dropins/rules.mk tools/api_walk/rules.mk

bench: .venv/.peers .venv/.link build/paddle/.installed onnx-models $(filter build/%,$(WITH_LITE:bin/python=.installed) $(WITH_LITERT:bin/python=.installed))
	$(PADDLE)/python benchmarks/export_models.py build/bench-models $(if $(MODELS),--models $(MODELS))
	$(BIN)/python benchmarks/compare.py build/bench-models --paddle $(PADDLE)/python --lite $(WITH_LITE) \
	  --litert $(WITH_LITERT) --onnx build/onnx-models --chart build/speed.svg $(if $(MODELS),--models $(MODELS)) $(ARGS)

onnx-models: build/torch/.installed
	build/torch/bin/python benchmarks/onnx_models.py build/onnx-models

test-onnx-models: .venv/.peers .venv/.dev onnx-models
	OARLOCK_TEST_ONNX_MODELS=build/onnx-models $(BIN)/pytest -q -m trained tests/test_onnx_trained.py

bench-paddle: .venv/.installed build/paddle/.installed build/paddle3/.installed
	for case in $(SHARED)/cases/paddle_seeded/*; do \
	  target=build/seeded/$$(basename $$case); \
	  $(BIN)/python $(SHARED)/seed_weights.py $$case $$target && cp -f $$case/case.json $$case/run0.npz $$target; \
	done
	$(BIN)/python benchmarks/compare_cases.py $(SHARED)/cases/paddle_models/* build/seeded/* --threads $(THREADS) \
	  --paddle $(PADDLE)/python --paddle build/paddle3/bin/python

bench-caffe: .venv/.peers
	$(BIN)/python benchmarks/compare_cases.py $(SHARED)/cases/caffe_models/* --threads $(THREADS) --opencv $(BIN)/python

docs: .venv/.dev
	$(BIN)/python tools/operator_table.py > docs/operators.md

clean:
	rm -rf .venv build dist

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -e .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install -q -e '.[dev]'
	touch $@

.venv/.link: .venv/.dev
	$(BIN)/pip install -q -e '.[link]'
	touch $@

.venv/.ray: .venv/.dev
	$(BIN)/pip install -q -e '.[ray]'
	touch $@

.venv/.peers: .venv/.installed benchmarks/requirements-peers.txt
	$(BIN)/pip install -q -r benchmarks/requirements-peers.txt
	touch $@

# Each dependency at the floor that pyproject.toml states.
build/oldest/.installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	grep -oP '"\K[\w-]+>=[\d.]+' $< | sed 's/>=/==/' > $(@D)/floors.txt
	$(@D)/bin/pip install -q -c $(@D)/floors.txt -e '.[test]'
	touch $@

build/paddle/.installed: benchmarks/requirements-export.txt
	$(PADDLE_PYTHON) -m venv build/paddle
	$(PADDLE)/pip install -q -r benchmarks/requirements-export.txt
	touch $@

build/torch/.installed: benchmarks/requirements-onnx.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@

build/litert/.installed: benchmarks/requirements-litert.txt
	$(PADDLE_PYTHON) -m venv $(@D)
	$(@D)/bin/pip install -q -r $<
	touch $@

# Paddle 3.3 fails with oneDNN on most PIR models.
build/paddle3/.installed:
	$(PYTHON) -m venv build/paddle3
	build/paddle3/bin/pip install -q paddlepaddle==3.2.2 setuptools
	touch $@
