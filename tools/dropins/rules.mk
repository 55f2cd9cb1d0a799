# The clients' environments, none of which has Paddle.
CLIENTS ?= build/dropins
# LAC needs a Paddle that still has `fluid`.
WITH_PADDLE1 ?= $(CLIENTS)/paddle1/bin/python

.PHONY: dropins dropins-onnx
PADDLES := $(WITH_PADDLE1) $(CLIENTS)/paddle3.2/bin/python $(WITH_PADDLE3)
DROPIN_PADDLES := $(filter $(TARGETS)/% $(CLIENTS)/%,$(PADDLES))
DROPIN_CLIENTS := $(addprefix $(CLIENTS)/,paddleocr3 paddleocr2.10 paddleocr2.9 rapidocr)
dropins: $(addsuffix /.installed,$(DROPIN_CLIENTS) $(CLIENTS)/lac $(CLIENTS)/models) $(DROPIN_PADDLES:bin/python=.installed)
	$(CLIENTS)/rapidocr/bin/python tools/dropins/check.py $(CLIENTS) $(PADDLES) \
	  --threads $(THREADS) $(if $(wildcard $(SHARED)/seed_weights.py),--shared $(SHARED)) $(ARGS)
	$(if $(ARGS),,$(MAKE) dropins-onnx)

dropins-onnx: $(CLIENTS)/rapidocr/.installed $(CLIENTS)/rapidocr-alone/.installed
	$(CLIENTS)/rapidocr/bin/python tools/dropins/check_onnx.py $(CLIENTS)/rapidocr-alone/bin/python $(ARGS)

# Made by Paddle's Python, since that imports the clients from here too.
WITH_PADDLE3_INSTALLED := $(filter $(TARGETS)/%,$(WITH_PADDLE3:bin/python=.installed))
$(CLIENTS)/%/.installed: tools/dropins/requirements/%.txt | $(WITH_PADDLE3_INSTALLED)
	$(WITH_PADDLE3) -m venv $(@D)
	$(@D)/bin/pip install -q -e . -r $<
	touch $@

$(CLIENTS)/models/.installed: tools/dropins/requirements/models.txt | $(CLIENTS)/rapidocr/.installed
	$(CLIENTS)/rapidocr/bin/pip install -q --upgrade --no-deps --target $(@D) -r $<
	touch $@

# Its setup.py imports pkg_resources, and asks for Paddle.
$(CLIENTS)/lac/.installed: | $(CLIENTS)/rapidocr/.installed
	$(CLIENTS)/rapidocr/bin/pip install -q 'setuptools<81' wheel
	$(CLIENTS)/rapidocr/bin/pip install -q --no-deps --no-build-isolation --target $(@D) LAC==2.1.2
	touch $@

$(CLIENTS)/paddle1/.installed: tools/dropins/requirements/paddle1.txt
	python=$$(tools/conformance/find_python.sh 3.7 $(TARGETS)/python3.7) && "$$python" -m venv $(@D)
	$(@D)/bin/python -m pip install -q --upgrade pip
	$(@D)/bin/python -m pip install -q -r $<
	$(@D)/bin/python -m pip install -q --no-deps paddlepaddle==1.8.5
	touch $@
