.PHONY: api-walk
api-walk: .venv/.installed $(patsubst %/bin/python,%/.installed,$(filter $(TARGETS)/%,$(WITH_PADDLE2) $(WITH_PADDLE3)))
	$(BIN)/python tools/api_walk/walk.py $(WITH_PADDLE2) $(ARGS)
	$(BIN)/python tools/api_walk/walk.py $(WITH_PADDLE3) $(ARGS)
