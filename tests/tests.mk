# Tests and lint. The Makefile includes this.

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
TESTS := $(patsubst tests/%.c,build/%,$(wildcard tests/test_*$(ONLY).c))
SANITIZED := $(SOURCES:%.c=build/sanitized/%.o)

build/sanitized/%.o: %.c build/toolchain.mk Makefile
	$(call compile,$(SANITIZERS) -O1)

build/sanitized/analysis/report/embedded.o: $(EMBEDDED)
build/sanitized/core/constants.o: calibration/shipped.txt

build/gemmlab-sanitized: $(SANITIZED) $(CLI_SOURCES:%.c=build/sanitized/%.o)
	@$(CC) $(CFLAGS) $(SANITIZERS) $^ $(LINK_FLAGS) -o $@

build/test_%: build/sanitized/tests/test_%.o build/sanitized/tests/support.o $(SANITIZED)
	@$(CC) $(CFLAGS) $(SANITIZERS) $^ $(LINK_FLAGS) -lcmocka -o $@

build/test_parsers: build/sanitized/tests/parsers.o

build/test_chips: $(patsubst %.c,build/objects/%.o,tests/test_chips.c tests/support.c $(SOURCES))
	@$(CC) $(CFLAGS) $^ $(LINK_FLAGS) -lcmocka -o $@

# The CUDA driver does not run under the sanitizers.
build/test_instructions: $(patsubst %.c,build/objects/%.o,$(addprefix tests/,test_instructions.c probe_inputs.c support.c) $(SOURCES))
	@$(CC) $(CFLAGS) $^ $(LINK_FLAGS) -lcmocka -o $@

build/sweep: $(patsubst %.c,build/objects/%.o,tests/sweep.c $(RUNTIME_SOURCES))
	@$(CC) $(CFLAGS) $^ $(LINK_FLAGS) -o $@

build/executor_benchmark: $(patsubst %.c,build/objects/%.o,tests/executor_benchmark.c $(SOURCES))
	@$(CC) $(CFLAGS) $^ $(LINK_FLAGS) -o $@

bench-executor: build/executor_benchmark ## Time the CPU executor on KERNEL (default: all stages)
	@build/executor_benchmark "$${KERNEL:-all}"

# One library stands in for four, under the names that gemmlab opens.
build/fake/libcuda.so.1: $(wildcard tests/fake/* tests/kernels/*.h core/*.h kernels/*work.h) build/toolchain.mk
	@mkdir -p $(@D)
	@$(CC) $(COMPILE_FLAGS) $(CFLAGS) -Wno-unused-parameter -shared -fPIC $(filter %.c,$^) -lm -o $@
	@for name in nvidia-ml.so.1 cublas.so.12 cublas.so.13 cupti.so.12 cupti.so.13; do \
	    ln -sf $(@F) $(@D)/lib$$name; done

# What tests/test_library.c runs: a user's program, BLAS's sgemm_ for Netlib's tests, and a driver
# that runs the library's machine code on the CPU, with a cuBLAS on top of it.
LIBRARY_TESTERS := build/library_client build/library_grouped_client build/released_client \
                   build/library_guard_client build/library_blas_client build/library_order_client \
                   build/library_benchmark build/libsgemm_shim.so build/emulated/libcuda.so.1 \
                   build/emulated/libcublas.so
WITH_LIBRARY = -Lbuild -lgemmlab -Wl,-rpath,'$$ORIGIN' -pthread -ldl -lm

build/library_%: build/objects/tests/library/%.o build/objects/tests/library/device.o $(LIBRARY)
	@$(CC) $(CFLAGS) $(filter %.o,$^) $(WITH_LIBRARY) -o $@

build/library_client build/library_order_client: build/objects/tests/library/exact.o
build/library_guard_client build/library_blas_client: build/objects/tests/library/wide.o
build/library_blas_client: build/objects/tests/library/blas.o

build/library_benchmark: build/objects/tests/library/blas.o $(patsubst %.c,build/objects/%.o,$(wildcard core/*.c))
build/library_benchmark: WITH_LIBRARY += $(LINK_FLAGS)

bench-library: build/library_benchmark ## Time the library beside cuBLAS on the file SHAPES, in strided batches of BATCH
	@build/library_benchmark "$${SHAPES:-shapes/assorted.csv}" "$${BATCH:-1}"

bench-wide: $(LIBRARY) ## Time and check the guard on wide-range inputs (needs PyTorch)
	@python3 tests/library/wide_ranges.py $(LIBRARY)

bench-gpt2: $(BLAS_LIBRARY) ## Time a training step of GPT-2 with the preloaded library (needs PyTorch and transformers)
	@python3 tests/library/gpt2_step.py $(BLAS_LIBRARY)

build/released_client: build/objects/tests/data/release_0.1/user.o build/objects/tests/library/device.o $(LIBRARY)
	@$(CC) $(CFLAGS) $(filter %.o,$^) $(WITH_LIBRARY) -o $@

build/libsgemm_shim.so: $(patsubst %,build/objects/tests/library/%.o,shim device blas) $(LIBRARY)
	@$(CC) $(CFLAGS) -shared $(filter %.o,$^) $(WITH_LIBRARY) -o $@

COMPILE_FLAGS += -DEMULATED_SM=$(firstword $(LIB_SM))
build/objects/tests/library/emulated_driver.o: build/library-targets
build/objects/tests/library/emulated_%.o: WARNINGS += -Wno-unused-parameter

build/emulated/libcuda.so.1: $(patsubst %.c,build/objects/%.o,tests/library/emulated_driver.c $(RUNTIME_SOURCES))
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -shared $^ $(LINK_FLAGS) -o $@

build/emulated/libcublas.so: $(patsubst %,build/objects/tests/library/%.o,emulated_cublas device) $(LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) -shared $(filter %.o,$^) $(WITH_LIBRARY) -o $@
	@for major in 12 13; do ln -sf $(@F) $@.$$major; done

TEST_NEEDS = build/gemmlab build/gemmlab-sanitized build/sweep build/fake/libcuda.so.1 $(TESTS)
LONG_TEST_NEEDS = $(if $(filter build/test_library,$(TESTS)),lib $(LIBRARY_TESTERS))

# What is asked for by name runs whether it is long or not.
test: $(TEST_NEEDS) $(if $(ONLY),$(LONG_TEST_NEEDS)) ## Run the quick tests; or all of the program ONLY, or its CASE
	@scripts/run-tests $(if $(ONLY),--all) $(TESTS)

test-all: $(TEST_NEEDS) $(LONG_TEST_NEEDS) ## Run every test that this machine allows
	@scripts/run-tests --all $(TESTS)

test-install: lib dist ## Install from the tarball and from a clone, and use both
	@LIB_CACHE="$$PWD/build/cache" scripts/test-install build/gemmlab-$(VERSION).tar.gz

# It needs clang and its libFuzzer (Debian: libclang-rt-dev).
fuzz: tests/fuzz.c tests/parsers.c $(SOURCES) ## Build build/fuzz, a fuzzer of the parsers
	clang $(COMPILE_FLAGS) -O1 -g -fsanitize=fuzzer $(SANITIZERS) $^ $(LINK_FLAGS) -o build/fuzz

C_FILES := $(SOURCES) $(CLI_SOURCES) $(wildcard capture/injection/*.c lib/*.c lib/blas/*.c tests/*.c tests/fake/*.c tests/library/*.c)
FORMATTED := $(C_FILES) $(wildcard $(addsuffix /*.h,$(MODULES) capture/injection core/compat cli lib lib/blas tests tests/fake tests/library) kernels/* \
                                   calibration/*/*.cu* course/*/*.cu device/instruments/* tests/kernels/* tests/styles/* tests/wrong/* tests/calls/*.cu tests/programs/*.cu tests/calls/include/*)
PAGE_SCRIPTS := $(wildcard analysis/report/html/*.js)
WEB_FILES := $(PAGE_SCRIPTS) analysis/report/html/style.css tests/browser/steps.js course/exercises.json
SCRIPTS := .ci/run $(wildcard scripts/*)

# Each release of clang-format lays code out in its own way, so scripts/setup sees to one of them.
LINT_PATH := .deps/lint/bin:.deps/biome/bin:/usr/lib/llvm-14/bin:$(PATH)
lint format: export PATH := $(LINT_PATH)
build/tidy/%: export PATH := $(LINT_PATH)

build/tidy/%.ok: %.c .clang-tidy $(filter %.h,$(FORMATTED))
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- $(COMPILE_FLAGS) -w >$@.log 2>&1 || { cat $@.log; false; }
	@touch $@

lint: $(C_FILES:%.c=build/tidy/%.ok) ## Run the linters and type checkers
	@clang-format --dry-run --Werror $(FORMATTED)
	@shellcheck --external-sources $(SCRIPTS)
	@biome ci --error-on-warnings $(WEB_FILES)
	@tsc --allowJs --checkJs --strict --noEmit --target es2020 --lib es2020,dom,dom.iterable $(PAGE_SCRIPTS)
	@flake8 --max-line-length 100 course/programs tests/programs tests/library
	@mypy --ignore-missing-imports --disallow-untyped-defs --no-error-summary --cache-dir build/mypy course/programs tests/library
	@echo "lint passed"

format: ## Format the sources
	@clang-format -i $(FORMATTED)
	@biome format --write $(WEB_FILES) >/dev/null

.PHONY: bench-executor bench-library bench-wide bench-gpt2 test test-all test-install fuzz lint format
