# Each target installs what it needs. CMake does the building.
PREFIX ?= $(CURDIR)/build/toolkit
PYTHON := .venv/bin/python
# The tests and benchmarks use an installed tree, as users do.
IN_TOOLKIT := source build/toolkit/set_env.sh &&
SHELL := bash
# Otherwise every `import torch` would load torch_npu. What uses the NPU imports that itself.
export TORCH_DEVICE_BACKEND_AUTOLOAD := 0
.NOTPARALLEL:
.PHONY: all install wheel demo demo-torch test test-release test-asan test-tsan test-aarch64 lint format
.PHONY: build-asan build-tsan build-lint bench fuzz soak opinfo abi line-coverage docs clean

# $(call build,FOLDER,MORE_CMAKE_OPTIONS)
build = cmake -S . -B build/$(1) -G Ninja --log-level=WARNING $(CMAKE_OPTIONS) $(2) && cmake --build build/$(1)
build_toolkit = $(call build,release,$(1)) && cmake --install build/release --prefix build/toolkit
STRICT := -DHOSTCANN_WERROR=ON -DHOSTCANN_TESTS=ON
# A toolkit that the user has sourced must not stand in for the build under test.
CTEST := env -u LD_LIBRARY_PATH ctest -j 2 --output-on-failure --timeout 300 --test-dir
# The tests start hundreds of interpreters, which must not each compile their imports.
PYTEST := PYTHONDONTWRITEBYTECODE= $(PYTHON) -m pytest -n 2 --dist worksteal

all: setup-build
	$(call build,release)

install: all
	cmake --install build/release --prefix "$(PREFIX)"
	@echo 'Installed. Now: source "$(PREFIX)/set_env.sh"'

wheel: setup-wheel
	$(call build,release)
	rm -rf build/wheel && cmake --install build/release --strip --prefix build/wheel
	PYTHONPATH=python $(PYTHON) scripts/make_wheel.py build/wheel dist

demo: setup-demo
	$(call build_toolkit)
	@$(IN_TOOLKIT) examples/demo.sh $(PYTHON) build/demo "$(MODEL)" "$(INPUT_SHAPE)"

demo-torch: setup-torch
	$(call build_toolkit)
	@$(IN_TOOLKIT) $(PYTHON) examples/train_on_npu.py

test: test-release test-asan test-tsan

test-release: setup-test
	$(call build_toolkit,$(STRICT))
	$(CTEST) build/release
	$(IN_TOOLKIT) $(PYTEST)

# The vector loops have one source, and each form of them takes long to build with a sanitizer.
build-asan: setup-c-test
	$(call build,asan,$(STRICT) -DHOSTCANN_SANITIZE=address$(comma)undefined -DHOSTCANN_OMIT_ISAS=avx512)

build-tsan: setup-c-test
	$(call build,tsan,$(STRICT) -DHOSTCANN_SANITIZE=thread -DHOSTCANN_OMIT_ISAS="avx2;avx512")

test-asan: setup-test build-asan
	$(CTEST) build/asan
	cmake --install build/asan --prefix build/asan/toolkit
	source build/asan/toolkit/set_env.sh && ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	    LD_PRELOAD="$$(cc -print-file-name=libasan.so) $$(c++ -print-file-name=libstdc++.so)" \
	    $(PYTEST) -m "not plain_build"

test-tsan: build-tsan
	HOSTCANN_THREADS=4 $(CTEST) build/tsan

test-aarch64: setup-aarch64
	scripts/test_aarch64.sh

soak: setup-c-test setup-torch
	$(call build_toolkit,$(STRICT))
	env -u LD_LIBRARY_PATH build/release/bin/test_soak 600
	$(IN_TOOLKIT) $(PYTHON) tests/pytorch/on_device/soak.py 600

# ONLY takes the script's own arguments. Without it, the whole run goes on the coverage page.
ALL_OF_OPINFO := --dtypes float32,float16,bfloat16,int64,bool --backward-dtypes float32
opinfo: setup-test
	$(call build_toolkit)
	$(IN_TOOLKIT) $(PYTHON) scripts/opinfo $(or $(ONLY),$(ALL_OF_OPINFO) --write docs/coverage.md)

abi: setup-test
	$(call build_toolkit)
	$(IN_TOOLKIT) $(PYTHON) scripts/abi.py build/toolkit --write $(if $(BREAK),--allow-breaks)

# Counting slows some tests and disturbs others, so their failures do not hold back the table.
line-coverage: setup-test
	$(call build,coverage,$(STRICT) -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-g1 -Og --coverage")
	find build/coverage -name '*.gcda' -delete
	cmake --install build/coverage --prefix build/coverage/toolkit
	-$(CTEST) build/coverage
	-source build/coverage/toolkit/set_env.sh && $(PYTEST)
	$(PYTHON) scripts/line_coverage.py build/coverage

build-lint: setup-lint
	$(call build,release,$(STRICT) -DHOSTCANN_BENCH=ON)

lint: build-lint
	scripts/lint.sh

format: setup-lint
	scripts/lint.sh --fix

bench: setup-bench
	$(call build_toolkit,-DHOSTCANN_BENCH=ON)
	$(IN_TOOLKIT) $(PYTHON) bench/run.py $(ONLY)

# libFuzzer needs Clang. The first inputs come from the tests, and the corpus grows from run to run.
FUZZ_SECONDS ?= 600
fuzz: setup-fuzz
	$(call build_toolkit)
	cmake -S . -B build/fuzz -G Ninja --log-level=WARNING -DCMAKE_C_COMPILER=clang \
	    -DCMAKE_CXX_COMPILER=clang++ \
	    -DHOSTCANN_FUZZ=ON -DHOSTCANN_SANITIZE=address,undefined
	cmake --build build/fuzz --target fuzz
	[[ -d build/fuzz/corpus ]] || { $(IN_TOOLKIT) $(PYTHON) tests/fuzz/seeds.py build/fuzz/corpus; }
	$(IN_TOOLKIT) PYTHON=$(PYTHON) tests/fuzz/run.sh build/fuzz $(FUZZ_SECONDS) $(ONLY)

docs: setup-demo
	$(call build_toolkit)
	$(IN_TOOLKIT) $(PYTHON) scripts/coverage.py docs/coverage.md
	$(PYTHON) scripts/generate_chips.py docs/chips.md

clean:
	rm -rf build dist

setup-%:
	@scripts/setup.sh $*

comma := ,
