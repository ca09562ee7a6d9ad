#pragma once

#include <string>

#include "common/settings/study.h"

namespace dart {

constexpr std::string_view kCdsSite = "https://cds.climate.copernicus.eu";

struct CdsAccount {
  std::string url;
  std::string key;  ///< never goes in a log or a record
};

/// Found as ECMWF's Python clients find it: the environment first, then ~/.cdsapirc. An error says where to
/// get one.
CdsAccount find_cds_account(const Era5Settings& settings);

}  // namespace dart
