# `make run` and `make test` do all their own set-up. They need only Python 3.11 or later, Rust and a C compiler.

PYTHON ?= python3
VENV ?= .venv
PYTEST_ARGS ?= -n auto --dist worksteal
CARGO_TARGET_DIR ?= target
WHEEL_ARGS ?= $(if $(filter Linux,$(shell uname)),--zig --compatibility manylinux2014)

BIN := $(VENV)/bin
LIBRARY := libwave_py.$(if $(filter Darwin,$(shell uname)),dylib,so)
EXTENSION := python/wave_gpu/_native.abi3.so
CRATES := -p wave-py

# Rustup looks for its toolchains in the home folder. If this one has none, use those beside the `cargo` on the path.
RUSTUP_BESIDE := $(wildcard $(dir $(shell command -v cargo))../../.rustup)
ifneq ($(RUSTUP_BESIDE),)
ifeq ($(wildcard $(HOME)/.rustup/toolchains/*),)
export RUSTUP_HOME ?= $(abspath $(RUSTUP_BESIDE))
endif
endif

.PHONY: run test test-vendors lint extension wheel sdist tools clean

run: extension $(VENV)/.numpy
	$(BIN)/python examples/vector_add.py

# Asking for what `cargo test` needs, in the same build, keeps any crate from compiling twice.
test: CRATES := --workspace --lib --bins --tests
test: extension tools
	cargo test --workspace
	$(BIN)/python -m pytest $(PYTEST_ARGS)

# HIP, Metal and SYCL on the CPU. Run .ci/toolchains first.
test-vendors: CRATES := --workspace --lib --bins --tests
test-vendors: extension tools
	$(BIN)/python -m pytest $(PYTEST_ARGS) -m vendors

lint: tools
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy

# A debug build, beside the Python source. Replacing the file, not rewriting it, spares processes that have it loaded.
extension:
	@command -v cargo >/dev/null || { echo "WAVE needs Rust to build: see https://rustup.rs" >&2; exit 1; }
	cargo build $(CRATES)
	cp $(CARGO_TARGET_DIR)/debug/$(LIBRARY) $(EXTENSION).new
	mv $(EXTENSION).new $(EXTENSION)

# On Linux, Zig links against an old glibc, so that the wheel installs on systems older than this one.
wheel: $(VENV)/.packaging
	rm -f dist/*.whl
	PATH="$(abspath $(BIN)):$$PATH" maturin build --release --locked --out dist $(WHEEL_ARGS)

sdist: $(VENV)/.packaging
	rm -f dist/*.tar.gz
	$(BIN)/maturin sdist --out dist

tools: $(VENV)/.tools

clean:
	rm -rf $(VENV) $(EXTENSION) dist
	cargo clean

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)
	echo "$(CURDIR)/python" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/wave_gpu.pth"

INSTALL = $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint requirements-dev.txt

$(VENV)/.numpy: requirements-dev.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) numpy
	touch $@

$(VENV)/.tools: requirements-dev.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) --requirement requirements-dev.txt
	touch $@

$(VENV)/.packaging: | $(VENV)/pyvenv.cfg
	$(INSTALL) maturin "ziglang==0.17.1; sys_platform == 'linux'"
	touch $@
