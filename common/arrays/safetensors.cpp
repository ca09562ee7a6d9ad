#include "common/arrays/safetensors.h"

#include <cstring>

#include "common/core/json.h"

namespace dart {

Safetensors Safetensors::parse(std::string_view bytes, const fs::path& origin) {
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

  Safetensors file;
  try {
    const Json header = Json::parse(bytes.substr(0, header_size));
    size_t total = 0;
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") {
        entry.get_to(file.metadata);
        continue;
      }
      const Shape shape = entry.at("shape");
      const auto [begin, end] = entry.at("data_offsets").get<std::array<size_t, 2>>();
      double size = sizeof(float);
      for (const size_t extent : shape) size *= static_cast<double>(extent);
      total += end - begin;
      require(entry.at("dtype") == "F32" && begin < end && std::max(end, total) <= data.size() &&
              size == static_cast<double>(end - begin));
      std::memcpy(file.arrays.emplace(name, shape).first->second.values.data(), &data[begin], end - begin);
    }
  } catch (const Json::exception&) {
    require(false);
  }
  return file;
}

std::string Safetensors::bytes() const {
  Json header{{"__metadata__", metadata}};
  size_t offset = 0;
  for (const auto& [name, array] : arrays) {
    const size_t end = offset + bytes_of(array.values).size();
    header[name] = {
        {"dtype", "F32"}, {"shape", array.shape}, {"data_offsets", {std::exchange(offset, end), end}}};
  }
  std::string text = header.dump();
  text.resize((text.size() + 7) / 8 * 8, ' ');
  const uint64_t header_size = text.size();
  std::string all = std::string(reinterpret_cast<const char*>(&header_size), sizeof header_size) + text;
  all.reserve(all.size() + offset);
  for (const auto& [name, array] : arrays) all += bytes_of(array.values);
  return all;
}

}  // namespace dart
