SHELL := /bin/bash
PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
export PATH := $(BIN):$(PATH)

NATIVE := $(shell find kernels/cpu runtime -type f) CMakeLists.txt pyproject.toml
C_SOURCES := $(shell find kernels runtime tests examples/c bench -name '*.h' -o -name '*.c' -o -name '*.cpp')
CMAKE := cmake -G Ninja --log-level=WARNING -DPFNRT_TESTS=ON -DCMAKE_UNITY_BUILD=ON
ARM := -DCMAKE_TOOLCHAIN_FILE=$(CURDIR)/tests/cpp/aarch64.cmake
WERROR ?= OFF
BENCH ?= bench
BASE ?= HEAD
CROSS ?= x86_64-windows-gnu aarch64-macos.13.3 x86_64-linux-musl

.PHONY: demo test lint docs library wheel cross test-sanitizers test-arm test-windows test-install \
	test-floors bench bench-compare gpu-check

demo: .venv/.package
	python examples/wine.py

test: .venv/.tools library
	ctest --test-dir build/release --output-on-failure
	$(PYTEST_THREADS:%=OMP_NUM_THREADS=%) pytest $(PYTEST_FLAGS)

lint: .venv/.tools
	ruff check .
	ruff format --check .
	pybind11-stubgen pfnrt._runtime --output-dir python --exit-code
	mypy
	lint-imports --no-cache
	clang-format --dry-run --Werror $(C_SOURCES)

docs: .venv/.tools
	mkdocs build

library: .venv/.builders
	$(CMAKE) -B build/release -DPFNRT_WERROR=$(WERROR)
	cmake --build build/release

wheel: .venv/.tools
	rm -rf build/wheel dist
	$(BIN)/pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
		--config-settings build-dir=build/python --wheel-dir build/wheel .
	auditwheel repair --wheel-dir dist build/wheel/*.whl

# For builds that are only checked, and never timed. -Og compiles in half the time of -O1.
QUICKLY := -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-Og -g1"

# Instrumenting the AVX-512 builds of the same source would take minutes.
SANITIZED := $(QUICKLY) -DPFNRT_WITH_AVX512=OFF

# setarch fixes addresses, which the sanitizers need on recent kernels.
test-sanitizers: .venv/.builders
	$(CMAKE) -B build/asan $(SANITIZED) -DPFNRT_SANITIZE=address,undefined
	cmake --build build/asan
	setarch -R ctest --parallel 2 --test-dir build/asan --output-on-failure
	$(CMAKE) -B build/tsan $(SANITIZED) -DPFNRT_SANITIZE=thread
	cmake --build build/tsan
	setarch -R ctest --parallel 2 --test-dir build/tsan --output-on-failure

# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
test-arm: .venv/.builders
	$(CMAKE) -B build/arm $(ARM) $(QUICKLY) -DPFNRT_WERROR=$(WERROR)
	cmake --build build/arm
	ctest --test-dir build/arm --verbose -R kernels
	cmake --install build/arm --prefix build/arm/prefix --strip
	cmake -G Ninja -S examples/c -B build/arm/example $(ARM) -DCMAKE_PREFIX_PATH=$(CURDIR)/build/arm/prefix
	cmake --build build/arm/example
	qemu-aarch64 -L /usr/aarch64-linux-gnu build/arm/example/classify \
		build/arm/prefix/share/pfnrt/compact build/arm/example.pfn

cross: $(CROSS:%=cross-%)

cross-%: .venv/.zig
	PFNRT_ZIG_TARGET=$* $(CMAKE) -B build/$* --toolchain $(CURDIR)/tests/cpp/zig.cmake \
		-DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-O0 -g0 -fno-sanitize=undefined" -DPFNRT_WERROR=$(WERROR)
	PFNRT_ZIG_TARGET=$* cmake --build build/$*

# Needs Debian's wine and wine64.
test-windows: cross-x86_64-windows-gnu
	WINEPREFIX=$(CURDIR)/build/wine WINEDEBUG=-all \
		ctest --test-dir build/x86_64-windows-gnu --output-on-failure

test-install: wheel
	pytest tests/installs.py

# The oldest releases that pyproject.toml allows, but for torch's and Triton's, which take gigabytes.
# They hide the newer ones, and so the pytest plugins that only those have.
test-floors: .venv/.tools
	uv pip install --quiet --python $(BIN)/python --target build/floors --resolution lowest-direct \
		--requirements pyproject.toml $(patsubst %,--extra %,auto cpu dask onnx report score serve)
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTEST_PLUGINS=xdist.plugin,pytest_benchmark.plugin \
		PYTHONPATH=$(CURDIR)/build/floors:$$PYTHONPATH pytest $(PYTEST_FLAGS)

bench: .venv/.tools library
	pytest $(BENCH) --benchmark-quiet --write-docs

bench-compare: .venv/.tools
	python -m bench.compare $(BASE)

gpu-check: .venv/.tools
	pfnrt info
	pytest -rs tests/test_cuda.py tests/test_triton.py tests/test_parity.py \
		tests/test_tabicl_triton.py tests/test_tabicl_parity.py tests/test_training_step.py \
		tests/test_tabpfn35_network.py \
		-k "(triton or cuda or training_step) and not compiles"
	pytest -rs bench/test_gpu.py --benchmark-quiet

.venv/.builders:
	test -d .venv || $(PYTHON) -m venv .venv
	$(PIP) scikit-build-core pybind11 cmake ninja
	touch $@

.venv/.zig: | .venv/.builders
	$(PIP) ziglang
	touch $@

.venv/.package: $(NATIVE) | .venv/.builders
	$(PIP) --no-build-isolation --editable . --config-settings build-dir=build/python \
		--config-settings cmake.define.PFNRT_WERROR=$(WERROR)
	touch $@

# onnxruntime and onnxruntime-gpu overwrite each other, so one that is there stays.
.venv/.tools: requirements-dev.txt | .venv/.package
	$(PIP) --requirement requirements-dev.txt
	python -c "import onnxruntime" 2>/dev/null || $(PIP) "onnxruntime>=1.30"
	touch $@
test lint docs wheel test-floors bench bench-compare gpu-check: .venv/.package

# The oracle for TabPFN-3.5 has the name of tabpfn 0.1, so it lives apart, on .venv's torch.
build/tabpfn9: | .venv/.tools
	$(PIP) --target $@ --no-deps tabpfn==9.2.0 pydantic-settings pydot safetensors skrub==0.10.1
test test-floors bench gpu-check: build/tabpfn9

# The server's real clients. kserve needs an older pandas and protobuf, so they live apart too.
build/clients: | .venv/.builders
	$(PIP) --target $@ kserve==0.21.0 "tritonclient[http]==2.76.0"
test test-floors: build/clients
