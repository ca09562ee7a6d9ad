#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "common/core/error.h"
#include "common/core/file.h"

namespace dart {

using Json = nlohmann::json;

/// The format version that JSON and NetCDF artifacts carry; see data-schema/.
constexpr int kFormatVersion = 1;
/// That of a model which a release of version 1 would run wrongly, and so must refuse.
constexpr int kLatestFormatVersion = 2;

/// The key of model.json that holds the SHA-256 of its weights.
constexpr const char* kWeightsHashKey = "weights_sha256";

inline std::string json_text(const Json& value) {
  return value.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

inline Json read_json(const fs::path& path) {
  Json value = Json::parse(read_file(path), nullptr, false);
  if (!value.is_object()) throw InputError("{} is not valid JSON; rerun the stage that writes it", path);
  if (value.value("format_version", kFormatVersion) > kLatestFormatVersion) {
    throw InputError("{} was written by a later release; upgrade to read it", path);
  }
  return value;
}

}  // namespace dart
