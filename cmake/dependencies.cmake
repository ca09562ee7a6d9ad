# Libraries are found by header and file, under CMAKE_PREFIX_PATH. That serves the conda environment and
# the GPU bundle alike, and unlike Torch's own package file it needs no CUDA compiler.

# dart_find(NAME HEADER [LIBRARY]): the target ext::NAME.
function(dart_find name header)
  add_library(ext::${name} INTERFACE IMPORTED GLOBAL)
  find_path(${name}_INCLUDE "${header}" PATH_SUFFIXES ${name}3 REQUIRED)
  target_include_directories(ext::${name} INTERFACE "${${name}_INCLUDE}")
  if(ARGN)
    find_library(${name}_LIBRARY "${ARGN}" REQUIRED)
    target_link_libraries(ext::${name} INTERFACE "${${name}_LIBRARY}")
    # The compiler's own library folder gets no run path from CMake.
    get_filename_component(folder "${${name}_LIBRARY}" DIRECTORY)
    target_link_options(ext::${name} INTERFACE "LINKER:-rpath,${folder}")
  endif()
endfunction()

find_package(Threads REQUIRED)
dart_find(cli CLI/CLI.hpp)
dart_find(crypto openssl/evp.h crypto)
dart_find(eigen Eigen/Core)
dart_find(fmt fmt/format.h fmt)
dart_find(json nlohmann/json.hpp)
dart_find(xtensor xtensor/io/xnpy.hpp)
dart_find(yaml yaml-cpp/yaml.h yaml-cpp)

if(DART_GEO)
  dart_find(aec libaec.h aec)
  dart_find(bzip2 bzlib.h bz2)
  dart_find(curl curl/curl.h curl)
  dart_find(deflate libdeflate.h deflate)
  dart_find(eccodes eccodes.h eccodes)
  dart_find(gdal gdal_priv.h gdal)
  dart_find(hdf5 hdf5.h hdf5)
  dart_find(inja inja/inja.hpp)
  dart_find(netcdf netcdf.h netcdf)
  dart_find(png png.h png16)
  dart_find(pugixml pugixml.hpp pugixml)
  dart_find(rapidjson rapidjson/schema.h)
  dart_find(svm svm.h svm)
  dart_find(udunits udunits2.h udunits2)
  dart_find(xgboost xgboost/c_api.h xgboost)
  dart_find(zip zip.h zip)
endif()

if(DART_TORCH)
  # For PyTorch's own copy, add its package folder to CMAKE_PREFIX_PATH.
  dart_find(torch ATen/ATen.h torch_cpu)
  get_filename_component(torch_folder "${torch_LIBRARY}" DIRECTORY)
  target_include_directories(ext::torch INTERFACE "${torch_INCLUDE}/torch/csrc/api/include")
  target_link_libraries(ext::torch INTERFACE "${torch_folder}/libc10.so")
  # at::parallel_for is in a header, and without OpenMP runs on one thread. By flag, so that the run path picks LibTorch's runtime.
  target_compile_options(ext::torch INTERFACE -fopenmp)
  target_link_options(ext::torch INTERFACE -fopenmp)
  if(EXISTS "${torch_folder}/libtorch_cuda.so")
    # Nothing calls this library by name: loading it is what registers the CUDA kernels.
    target_link_libraries(ext::torch INTERFACE
                          "-Wl,--push-state,--no-as-needed \"${torch_folder}/libtorch_cuda.so\" -Wl,--pop-state")
    # The driver's libcuda is absent where one builds without a GPU.
    target_link_options(ext::torch INTERFACE LINKER:--allow-shlib-undefined)
    # LibTorch's CUDA graphs need CUDA's headers, but none of its libraries.
    find_path(cuda_INCLUDE cuda_runtime.h PATH_SUFFIXES targets/x86_64-linux/include REQUIRED)
    set_source_files_properties(common/cuda/graph.cpp PROPERTIES COMPILE_DEFINITIONS DART_CUDA
                                                                 COMPILE_OPTIONS "-isystem${cuda_INCLUDE}")
    target_link_libraries(ext::torch INTERFACE "${torch_folder}/libc10_cuda.so")
    message(STATUS "LibTorch with CUDA: ${torch_folder}")
  else()
    message(STATUS "LibTorch without CUDA: ${torch_folder}")
  endif()
endif()
