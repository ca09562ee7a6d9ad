#include "common/network/safetensors.h"

#include <ATen/ops/empty.h>

#include <cstring>

#include "common/core/json.h"

namespace dart {

TensorFile TensorFile::parse(std::string_view bytes, const fs::path& origin) {
  const auto require = [&](bool sound) {
    if (!sound)
      throw InputError("{} is cut short, corrupt, or not safetensors of float32; rerun dart-train", origin);
  };
  uint64_t header_size = 0;
  require(bytes.size() >= sizeof header_size);
  std::memcpy(&header_size, bytes.data(), sizeof header_size);
  bytes.remove_prefix(sizeof header_size);
  require(header_size <= bytes.size());
  const std::string_view data = bytes.substr(header_size);

  TensorFile file;
  try {
    const Json header = Json::parse(bytes.substr(0, header_size));
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") {
        entry.get_to(file.metadata);
        continue;
      }
      const auto shape = entry.at("shape").get<std::vector<int64_t>>();
      const auto [begin, end] = entry.at("data_offsets").get<std::array<size_t, 2>>();
      double size = sizeof(float);
      for (const int64_t extent : shape) size *= static_cast<double>(std::max<int64_t>(extent, 0));
      require(entry.at("dtype") == "F32" && begin < end && end <= data.size() &&
              size == static_cast<double>(end - begin));
      const at::Tensor& tensor = file.tensors[name] = at::empty(shape, at::kFloat);
      std::memcpy(tensor.data_ptr(), &data[begin], end - begin);
    }
  } catch (const Json::exception&) {
    require(false);
  }
  return file;
}

std::string TensorFile::bytes() const {
  Json header{{"__metadata__", metadata}};
  size_t offset = 0;
  for (const auto& [name, tensor] : tensors) {
    const size_t end = offset + tensor.numel() * sizeof(float);
    header[name] = {{"dtype", "F32"},
                    {"shape", tensor.sizes().vec()},
                    {"data_offsets", {std::exchange(offset, end), end}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t header_size = text.size();
  std::string all = std::string(reinterpret_cast<const char*>(&header_size), sizeof header_size) + text;
  all.reserve(all.size() + offset);
  for (const auto& [name, tensor] : tensors) {
    const at::Tensor plain = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
    all.append(static_cast<const char*>(plain.const_data_ptr()), plain.nbytes());
  }
  return all;
}

}  // namespace dart
