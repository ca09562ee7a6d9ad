#include "common/cuda/launch.h"

#include <dlfcn.h>

#include <map>
#include <mutex>

#include "common/core/error.h"
#include "common/cuda/graph.h"

namespace dart::cuda {
namespace {

constexpr void* kNone = nullptr;
constexpr const char* kSource =
#include "common/cuda/kernels.cu.inc"
    ;

/// Calls NVRTC or the driver, and gives their status. LibTorch has a small library that links its own version
/// of both, so the build needs no CUDA compiler and one bundle serves every CUDA release.
template <class... Arguments>
int status_of(const char* function, Arguments... arguments) {
  static void* const library = ::dlopen("libcaffe2_nvrtc.so", RTLD_LAZY);
  void* const found = library == nullptr ? nullptr : ::dlsym(library, function);
  if (found == nullptr) throw Error("CUDA's {} cannot be loaded: {}", function, ::dlerror());
  return reinterpret_cast<int (*)(Arguments...)>(found)(arguments...);
}

template <class... Arguments>
void call(const char* function, Arguments... arguments) {
  if (const int status = status_of(function, arguments...); status != 0)
    throw Error("CUDA's {} failed with status {}", function, status);
}

enum class Attribute : char { kMultiprocessors = 16, kMajor = 75, kMinor = 76 };

int attribute(Attribute which) {
  int value = 0;
  call("cuDeviceGetAttribute", &value, static_cast<int>(which), 0);
  return value;
}

/// What NVRTC hands out in two steps: its size, then its bytes.
std::string fetched(void* program, const std::string& getter) {
  size_t size = 0;
  call((getter + "Size").c_str(), program, &size);
  std::string bytes(size, '\0');
  call(getter.c_str(), program, bytes.data());
  return bytes;
}

void* compiled_module(at::ScalarType type) {
  const std::string target =
      fmt::format("--gpu-architecture=sm_{}{}", attribute(Attribute::kMajor), attribute(Attribute::kMinor));
  const std::array options{target.c_str(), type == at::kBFloat16 ? "-DBFLOAT16=1" : "-DBFLOAT16=0"};
  void* program = nullptr;
  call("nvrtcCreateProgram", &program, kSource, "kernels.cu", 0, kNone, kNone);
  if (status_of("nvrtcCompileProgram", program, static_cast<int>(options.size()), options.data()) != 0)
    throw Error("the kernels do not compile for this GPU: {}", fetched(program, "nvrtcGetProgramLog"));
  const std::string binary = fetched(program, "nvrtcGetCUBIN");
  call("nvrtcDestroyProgram", &program);
  void* module = nullptr;
  call("cuModuleLoadData", &module, binary.data());
  return module;
}

void* function_of(const std::string& kernel, at::ScalarType type) {
  static std::mutex loading;
  static std::map<at::ScalarType, void*> modules;
  const std::scoped_lock lock(loading);
  void*& module = modules[type];
  if (module == nullptr) module = compiled_module(type);
  void* function = nullptr;
  call("cuModuleGetFunction", &function, module, kernel.c_str());
  return function;
}

}  // namespace

void Launch::queue(void** arguments) const {
  call("cuLaunchKernel", function_of(kernel, type), static_cast<unsigned>(blocks_x),
       static_cast<unsigned>(blocks_y), 1U, 256U, 1U, 1U, 0U, current_stream(), arguments, kNone);
}

int64_t multiprocessors() {
  static const int count = attribute(Attribute::kMultiprocessors);
  return count;
}

}  // namespace dart::cuda
