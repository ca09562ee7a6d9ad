# Built by the target `tests` only, so that `make build` stays quick.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
find_package(Catch2 3 REQUIRED)
include(Catch)

file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC EXCLUDE_FROM_ALL ${support})
target_link_libraries(test_support PUBLIC synth_code himawari_code ext::zip)
target_compile_definitions(test_support PUBLIC DART_BIN_DIR="${CMAKE_BINARY_DIR}/bin"
                                               DART_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

file(GLOB cases CONFIGURE_DEPENDS unit/*.cpp stages/*.cpp)
# The two sources of dart-train that need no LibTorch.
add_executable(dart-tests EXCLUDE_FROM_ALL ${cases} ../stages/train/sampler.cpp ../stages/train/history.cpp)
target_link_libraries(dart-tests PRIVATE test_support era5_code normalize_code verify_code Catch2::Catch2WithMain)
catch_discover_tests(dart-tests DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 600)

# Only the sources that it runs, since they are compiled again under the sanitizers.
file(GLOB decoder CONFIGURE_DEPENDS ../stages/himawari/hsd_*.cpp ../stages/himawari/bzip2_file.cpp)
add_executable(dart-fuzz-hsd EXCLUDE_FROM_ALL tools/fuzz_hsd.cpp support/small_hsd.cpp ../stages/synth/hsd_format.cpp
                                              ${decoder})
target_link_libraries(dart-fuzz-hsd PRIVATE dart::hsd ext::bzip2)
add_test(NAME "Mutated HSD files are decoded or refused" COMMAND dart-fuzz-hsd 5000)

add_executable(dart-test-cds EXCLUDE_FROM_ALL tools/serve_cds.cpp)
target_link_libraries(dart-test-cds PRIVATE test_support)

add_custom_target(tests DEPENDS dart-tests dart-fuzz-hsd)

if(DART_TORCH)
  add_executable(dart-test-cuda EXCLUDE_FROM_ALL cuda/emulated_launch.cpp cuda/layers_test.cpp)
  target_link_libraries(dart-test-cuda PRIVATE dart::arrays dart::cuda Catch2::Catch2WithMain)
  # The kernels mix CUDA's unsigned indices with signed ones, and have its pragmas.
  target_compile_options(dart-test-cuda PRIVATE -O0 -Wno-sign-compare -Wno-unknown-pragmas)
  catch_discover_tests(dart-test-cuda DISCOVERY_MODE PRE_TEST)
  add_dependencies(tests dart-test-cuda)
endif()

# Tests spend their time in the stages, so optimising them only slows the build.
target_compile_options(test_support PRIVATE -O0)
target_compile_options(dart-tests PRIVATE -O0)
