# Each target first installs the Debian packages that it lacks. docs/install.md lists the targets.

BUILD ?= build
JOBS ?= $(shell nproc)
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

export CMAKE_GENERATOR ?= Ninja
configure = cmake -S . -B $(BUILD) --log-level=WARNING $(CMAKE_FLAGS)
compile = cmake --build $(BUILD) --parallel $(JOBS)

.PHONY: all demo test softroce-test simulate bench lint format package clean
.NOTPARALLEL:

all:
	@scripts/install-packages build
	$(configure)
	$(compile) --target farside_command

demo:
	@scripts/install-packages build
	$(configure) -DFARSIDE_BUILD_EXAMPLES=ON
	$(compile) --target farside_command example_handoff example_handoff_repaired example_stencil
	@printf '\n== A program with a bug: the check must find it\n'
	$(BUILD)/bin/farside check -n 3 $(BUILD)/examples/handoff; test $$? -eq 1
	@printf '\n== Its repair: the check must verify it, and the same binary then runs\n'
	@diff examples/handoff.cpp examples/handoff_repaired.cpp; test $$? -eq 1
	$(BUILD)/bin/farside check -n 3 $(BUILD)/examples/handoff_repaired
	$(BUILD)/bin/farside run -n 3 $(BUILD)/examples/handoff_repaired
	@printf '\n== A larger program\n'
	$(BUILD)/bin/farside run -n 4 $(BUILD)/examples/stencil

test:
	@scripts/install-packages build test
	$(configure) -DFARSIDE_BUILD_TESTS=ON
	$(compile)
	ctest --test-dir $(BUILD) --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_FLAGS)

softroce-test:
	@scripts/install-packages build test softroce
	$(configure) -DFARSIDE_BUILD_TESTS=ON
	$(compile) --target softroce_programs
	scripts/test-softroce $(BUILD)

simulate:
	@scripts/install-packages build test
	$(configure) -DFARSIDE_BUILD_TESTS=ON
	$(compile) --target membership_simulation
	$(BUILD)/tests/membership/membership_simulation 1000000
	$(BUILD)/tests/membership/membership_simulation 30 4096

bench:
	@scripts/install-packages build bench
	bench/compare

# In a folder of its own: clang-tidy cannot read GCC's precompiled headers.
lint:
	@scripts/install-packages build test bench lint
	$(configure) -B $(BUILD)/lint -DFARSIDE_BUILD_TESTS=ON \
	  -DFARSIDE_BUILD_BENCHMARKS=ON
	scripts/lint check $(BUILD)/lint

format:
	@scripts/install-packages lint
	scripts/lint format

package:
	@scripts/install-packages build package
	$(configure)
	$(compile) --target farside_command
	cd $(BUILD) && cpack

clean:
	$(RM) -r $(BUILD)
