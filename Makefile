PYTHON ?= python3
BIN := .venv/bin
PROTO_OUT ?= .
PYTEST := $(BIN)/pytest -n 2 --dist loadgroup
# As root, install packages $(2) if the program $(1) is missing. Otherwise its tests skip.
need = command -v $(1) || [ "$$(id -u)" != 0 ] || { apt-get update && apt-get install -y --no-install-recommends $(2); }

.PHONY: setup demo test bench lint protos schemas

setup: .venv/installed .venv/compiled

demo: setup
	$(BIN)/twin demo

test: lint .venv/compiled
	$(call need,chromium,chromium fonts-dejavu-core)
	$(call need,java,default-jre-headless)
	OMP_NUM_THREADS=1 $(PYTEST) -m "not live"
	$(PYTEST) -m live

bench: .venv/installed-dev .venv/compiled
	$(BIN)/python -m benchmarks

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

protos: .venv/installed-dev
	PATH=$(BIN):$$PATH $(BIN)/python -m grpc_tools.protoc -Iprotos protos/twin/rpc/*.proto \
		--python_out=$(PROTO_OUT) --grpc_python_out=$(PROTO_OUT) --mypy_out=quiet:$(PROTO_OUT) --mypy_grpc_out=quiet:$(PROTO_OUT)
	rm $(PROTO_OUT)/twin/rpc/records_pb2_grpc.py*

schemas: setup
	$(BIN)/python -m twin.topology.json_schemas

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 15) and "twin needs Python 3.15: name it with make PYTHON=...")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

.venv/installed: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python -e '.[dev,node,rl,spark]'
	touch $@ .venv/installed

# numba's cache does not notice when a function that another file calls has changed.
.venv/compiled: $(wildcard learners/*.py learners/*/*.py) | $(BIN)/uv
	find learners -name '*.nb[ic]' -delete
	touch $@
