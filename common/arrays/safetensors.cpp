#include "common/arrays/safetensors.h"

#include <algorithm>
#include <cstring>

#include "common/core/json.h"

namespace dart {

SafetensorsIndex SafetensorsIndex::parse(std::string_view bytes, const fs::path& origin) {
  constexpr size_t kLongestHeader = 100'000'000;  // the format's own limit
  const auto require = [&](bool sound) {
    if (!sound) throw InputError("{} is cut short, corrupt, or not a safetensors file", origin);
  };
  uint64_t header_size = 0;
  require(bytes.size() >= sizeof header_size);
  std::memcpy(&header_size, bytes.data(), sizeof header_size);
  require(header_size <= std::min(bytes.size() - sizeof header_size, kLongestHeader));

  SafetensorsIndex index{sizeof header_size + header_size};
  try {
    const Json header = Json::parse(bytes.substr(sizeof header_size, header_size));
    for (const auto& [name, entry] : header.items()) {
      if (name == "__metadata__") {
        if (!entry.is_null()) entry.get_to(index.metadata);
        continue;
      }
      const auto [begin, end] = entry.at("data_offsets").get<std::array<size_t, 2>>();
      const Shape shape = entry.at("shape");
      require(begin <= end && end <= bytes.size() &&
              std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>()) < 1e15);
      index.entries.push_back(
          {name, entry.at("dtype"), shape, index.header_end + begin, index.header_end + end});
    }
  } catch (const Json::exception&) {
    require(false);
  }
  std::ranges::stable_sort(index.entries, {},
                           [](const Entry& entry) { return std::pair(entry.begin, entry.end); });
  size_t reached = index.header_end;
  for (const Entry& entry : index.entries) require(entry.begin == std::exchange(reached, entry.end));
  require(reached == bytes.size());
  return index;
}

Safetensors Safetensors::parse(std::string_view bytes, const fs::path& origin) {
  const SafetensorsIndex index = SafetensorsIndex::parse(bytes, origin);
  Safetensors file{{}, index.metadata};
  for (const auto& [name, dtype, shape, begin, end] : index.entries) {
    if (dtype != "F32" || begin == end || element_count(shape) * sizeof(float) != end - begin)
      throw InputError("{} is corrupt, or holds other numbers than float32; rerun dart-train", origin);
    std::memcpy(file.arrays.emplace(name, shape).first->second.values.data(), &bytes[begin], end - begin);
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
