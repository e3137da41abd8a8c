PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check
export PATH := $(BIN):$(PATH)

NATIVE := $(shell find kernels/cpu runtime -type f) CMakeLists.txt pyproject.toml
C_SOURCES := $(shell find kernels runtime tests examples bench -name '*.h' -o -name '*.c' -o -name '*.cpp')
CMAKE := cmake -G Ninja --log-level=WARNING -DPFNRT_TESTS=ON
ARM := -DCMAKE_TOOLCHAIN_FILE=$(CURDIR)/tests/cpp/aarch64.cmake
WERROR ?= OFF

.PHONY: demo test lint library test-sanitizers test-arm test-install bench gpu-check

demo: .venv/.package
	python examples/wine.py

test: .venv/.tools library
	ctest --test-dir build/release --output-on-failure
	pytest $(PYTEST_FLAGS)

lint: .venv/.tools
	ruff check .
	ruff format --check .
	mypy
	clang-format --dry-run --Werror $(C_SOURCES)

library: .venv/.package
	$(CMAKE) -B build/release -DPFNRT_WERROR=$(WERROR)
	cmake --build build/release

# $(1): the build folder; $(2): the sanitizers; $(3): the tests. ThreadSanitizer needs fixed
# addresses on recent kernels.
define sanitized
	$(CMAKE) -B $(1) -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS="-O1 -g1" -DPFNRT_SANITIZE=$(2)
	cmake --build $(1)
	setarch -R ctest --test-dir $(1) --output-on-failure -R '$(3)'
endef

test-sanitizers: .venv/.package
	$(call sanitized,build/asan,address$(COMMA)undefined,.)
	$(call sanitized,build/tsan,thread,api)
COMMA := ,

# Needs Debian's g++-aarch64-linux-gnu and qemu-user.
test-arm: .venv/.package
	$(CMAKE) -B build/arm $(ARM) -DPFNRT_WERROR=$(WERROR)
	cmake --build build/arm
	ctest --test-dir build/arm --verbose -R kernels
	cmake --install build/arm --prefix build/arm/prefix --strip
	cmake -G Ninja -S examples/c -B build/arm/example $(ARM) -DCMAKE_PREFIX_PATH=$(CURDIR)/build/arm/prefix
	cmake --build build/arm/example
	qemu-aarch64 -L /usr/aarch64-linux-gnu build/arm/example/classify \
		build/arm/prefix/share/pfnrt/compact build/arm/example.pfn

test-install: .venv/.tools
	pytest tests/installs.py

bench: .venv/.tools library
	pytest bench --benchmark-quiet $(PYTEST_FLAGS)

gpu-check: .venv/.tools
	pfnrt info
	pytest -rs tests/test_triton.py tests/test_parity.py -k "(triton or cuda) and not compiles"
	pytest -rs bench/test_gpu.py --benchmark-quiet

.venv/.package: $(NATIVE)
	test -d .venv || $(PYTHON) -m venv .venv
	$(PIP) scikit-build-core pybind11 cmake ninja
	$(PIP) --no-build-isolation --editable . --config-settings build-dir=build/python \
		--config-settings cmake.define.PFNRT_WERROR=$(WERROR)
	touch $@

# onnxruntime and onnxruntime-gpu overwrite each other, so one that is there stays.
.venv/.tools: requirements-dev.txt | .venv/.package
	$(PIP) --requirement requirements-dev.txt
	python -c "import onnxruntime" 2>/dev/null || $(PIP) "onnxruntime>=1.30"
	touch $@
test lint test-install bench gpu-check: .venv/.package
