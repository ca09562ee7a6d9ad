#include "common/network/allocator.h"

#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>

#include <cstdlib>

#include "common/core/error.h"
#include "common/core/text.h"

namespace dart {
namespace {

/// The block's own address lies just before the aligned values.
struct PlainAllocator : c10::Allocator {
  static void release(void* values) {
    if (values != nullptr) std::free(static_cast<void**>(values)[-1]);
  }

  c10::DataPtr allocate(size_t bytes) override {
    auto* block = static_cast<char*>(std::malloc(bytes + c10::gAlignment));
    if (block == nullptr)
      throw Error("there is no memory for a tensor of {}; lower batch_size",
                  format_bytes(static_cast<double>(bytes)));
    void* values = block + c10::gAlignment - reinterpret_cast<uintptr_t>(block) % c10::gAlignment;
    static_cast<void**>(values)[-1] = block;
    return {values, values, release, c10::kCPU};
  }

  [[nodiscard]] c10::DeleterFnPtr raw_deleter() const override { return release; }

  void copy_data(void* into, const void* from, size_t bytes) const override {
    default_copy_data(into, from, bytes);
  }
};

}  // namespace

void allocate_tensors_plainly() {
  static PlainAllocator allocator;
  c10::SetCPUAllocator(&allocator);
}

}  // namespace dart
