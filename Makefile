# The front door. The pipeline's own DAG is Makefile.pipeline.
#
#   make demo         build, run the whole pipeline on synthetic data, and print where the report and a forecast are
#   make build        put the executables in build/bin; CUDA=1 or CUDA=0 overrides the search for a GPU
#   make test         the tests that need no Python
#   make test-peers   the checks against satpy, xarray, PyTorch and others
#   make docs         write the references of settings and commands again
#   make lint         formatters and linters
#   make bench        time each stage beside its peer; BENCH=decode picks a group
#   make gpu-bundle   compile the network stages for an offline GPU node; TORCH=2.11.0 names its PyTorch
#   make install      install under PREFIX, with its libraries
#   make package      build and test the conda package

PREFIX = $(HOME)/.local
JOBS ?= $(shell nproc)
ENVS := $(CURDIR)/.envs

# Once made, the CUDA environment stays the choice: a login node has no GPU, but its jobs do.
ifndef CUDA
CUDA := $(shell { test -e "$(ENVS)/cuda/.made" || nvidia-smi -L; } >/dev/null 2>&1 && echo 1)
endif
TOOLS := $(ENVS)/$(if $(filter 1,$(CUDA)),cuda,build)
IN_ENV := CONDA_PREFIX="$(TOOLS)" PATH="$(TOOLS)/bin:$$PATH" CCACHE_BASEDIR="$(CURDIR)"
FOR_DRIVER := CONDA_OVERRIDE_CUDA=$${CONDA_OVERRIDE_CUDA:-$$(scripts/cuda-version.sh)}
CUDA_HEADERS := cuda-cudart-dev_linux-64 cuda-crt-dev_linux-64
PEERS := PATH="$(ENVS)/peers/bin:$$PATH" "$(ENVS)/peers/bin/python"

.PHONY: build configure demo test test-peers test-sanitize lint docs bench gpu-bundle install package clean

build: configure
	$(IN_ENV) cmake --build build --parallel $(JOBS)

configure: $(TOOLS)/.made
	@grep -qs "PREFIX_PATH.*=$(TOOLS)$$" build/CMakeCache.txt && test -e build/build.ninja -a -z "$(CMAKE_FLAGS)" || \
		$(IN_ENV) cmake --preset default --fresh $(CMAKE_FLAGS)

demo: build
	build/bin/dart-synth --out demo
	build/bin/dart-run --config demo/pipeline.yaml
	build/bin/dart-run forecast --config demo/pipeline.yaml --model dart-ensemble

test: build
	$(IN_ENV) cmake --build build --parallel $(JOBS) --target tests
	$(IN_ENV) ctest --test-dir build --parallel $(JOBS) --output-on-failure

test-peers: build $(ENVS)/peers/.made
	$(IN_ENV) cmake --build build --parallel $(JOBS) --target dart-test-cds
	$(PEERS) -m pytest tests/peers

test-sanitize: $(TOOLS)/.made
	$(IN_ENV) cmake --preset sanitize
	$(IN_ENV) cmake --build build/sanitize --parallel $(JOBS) --target dart-fuzz-hsd
	build/sanitize/tests/dart-fuzz-hsd $(FUZZ)

lint: configure $(ENVS)/lint/.made
	PATH="$(ENVS)/lint/bin:$$PATH" scripts/lint.sh "$(TOOLS)" $(JOBS)

docs: build
	scripts/references.sh build/bin .

bench: build $(ENVS)/peers/.made
	$(PEERS) tests/peers/bench.py $(BENCH)

gpu-bundle: $(ENVS)/bundle/.made
	CCACHE_BASEDIR="$(CURDIR)" scripts/gpu-bundle.sh "$(ENVS)/bundle" "$(TORCH)" $(JOBS) build/dart-gpu-bundle.tar.gz

install: build
	$(IN_ENV) $(FOR_DRIVER) scripts/install.sh "$(patsubst ~/%,$(HOME)/%,$(PREFIX))" "$(if $(filter 1,$(CUDA)),$(ENVS)/cuda.yml,environment.yml)"

package: $(ENVS)/package/.made
	"$(ENVS)/package/bin/rattler-build" build --recipe recipe --channel conda-forge --output-dir build/conda

clean:
	rm -rf build demo

$(ENVS)/build/.made: environment.yml
$(ENVS)/peers/.made: tests/peers/environment.yml
$(ENVS)/lint/.made: .ci/environment.yml
$(ENVS)/package/.made: recipe/environment.yml
$(ENVS)/build/.made $(ENVS)/peers/.made $(ENVS)/lint/.made $(ENVS)/package/.made:
	scripts/create-environment.sh "$<" "$(@D)"

# The bundle's compiler aims at glibc 2.28, as PyTorch's wheels do. Its libraries are those of environment.yml.
$(ENVS)/bundle/.made: environment.yml
	mkdir -p "$(ENVS)"
	grep -E '^[a-z]|- (gxx|cmake|ninja|make|ccache|patchelf|openssl|fmt|yaml-cpp|nlohmann_json|cli11|xtensor|eigen)\b' $< > "$(ENVS)/bundle.yml"
	printf '  - %s\n' sysroot_linux-64=2.28 python=3.13 pip $(CUDA_HEADERS) >> "$(ENVS)/bundle.yml"
	scripts/create-environment.sh "$(ENVS)/bundle.yml" "$(@D)"

$(ENVS)/cuda/.made: environment.yml
	mkdir -p "$(ENVS)"
	sed 's/libtorch=.*/libtorch=2.10.*=cuda*/' $< > "$(ENVS)/cuda.yml"
	printf '  - %s\n' $(CUDA_HEADERS) >> "$(ENVS)/cuda.yml"
	$(FOR_DRIVER) scripts/create-environment.sh "$(ENVS)/cuda.yml" "$(@D)"
