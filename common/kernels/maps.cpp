#include "common/kernels/maps.h"

#include <ATen/Parallel.h>
#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/empty.h>

namespace dart {

bool suits_kernels(const at::Tensor& maps) {
  return maps.is_cpu() && maps.scalar_type() == at::kFloat &&
         c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastCPU);
}

at::Tensor plain_maps(const at::Tensor& maps) {
  return maps.defined() ? maps.detach().contiguous(at::MemoryFormat::ChannelsLast) : maps;
}

at::Tensor new_maps(const at::Tensor& like, int64_t channels) {
  return at::empty({like.size(0), channels, like.size(2), like.size(3)}, at::kFloat,
                   at::MemoryFormat::ChannelsLast);
}

at::Tensor as_rows(const at::Tensor& maps) {
  return maps.as_strided({maps.numel() / maps.size(1), maps.size(1)}, {maps.size(1), 1});
}

float* values_of(const at::Tensor& tensor) { return tensor.defined() ? tensor.data_ptr<float>() : nullptr; }

int64_t part_count() { return at::get_num_threads(); }

void in_parts(int64_t count, const std::function<void(int64_t, int64_t, int64_t)>& work) {
  const int64_t parts = part_count();
  at::parallel_for(0, parts, 1, [&](int64_t first_part, int64_t end_part) {
    const at::AutoDispatchBelowADInplaceOrView plain_kernels;
    for (int64_t part = first_part; part < end_part; ++part)
      work(part, count * part / parts, count * (part + 1) / parts);
  });
}

}  // namespace dart
