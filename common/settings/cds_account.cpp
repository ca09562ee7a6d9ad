#include "common/settings/cds_account.h"

#include <algorithm>
#include <cctype>
#include <ranges>

#include "common/core/text.h"

namespace dart {
namespace {

std::string unquoted(std::string_view value) {
  value = trim(value.substr(0, value.find(" #")));
  const bool quoted = value.size() >= 2 && value.find_first_of("\"'") == 0 && value.back() == value.front();
  return std::string(quoted ? value.substr(1, value.size() - 2) : value);
}

/// Fills what is still empty from one client's variables, then from its file of `name: value` lines.
void fill_from_client(CdsAccount& account, const std::string& prefix, const char* file_variable,
                      const char* file_name) {
  const auto fill = [](std::string& field, std::string_view value) {
    if (field.empty()) field = unquoted(value);
  };
  fill(account.url, environment((prefix + "_URL").c_str()));
  fill(account.key, environment((prefix + "_KEY").c_str()));
  fs::path file = environment(file_variable);
  if (file.empty()) file = fs::path(environment("HOME")) / file_name;
  if (!fs::is_regular_file(file)) return;
  const std::string text = read_typed_text(file, 100'000);
  // Of two lines with one name the last counts, as when a new key was added below an old one.
  for (const std::string_view line : split(text, "\n") | std::views::reverse) {
    const size_t colon = line.find(':');
    if (colon == std::string_view::npos) continue;
    const std::string name = lower(trim(line.substr(0, colon)));
    if (name == "url") fill(account.url, line.substr(colon + 1));
    if (name == "key") fill(account.key, line.substr(colon + 1));
  }
}

}  // namespace

CdsAccount find_cds_account(const Era5Settings& settings) {
  CdsAccount account{.url = settings.url, .key = ""};
  fill_from_client(account, "CDSAPI", "CDSAPI_RC", ".cdsapirc");
  if (account.key.empty()) {
    fill_from_client(account, "ECMWF_DATASTORES", "ECMWF_DATASTORES_RC_FILE", ".ecmwfdatastoresrc");
  }
  if (account.url.empty()) account.url = fmt::format("{}/api", kCdsSite);
  while (account.url.ends_with('/')) account.url.pop_back();

  const std::string advice = fmt::format(
      "Log in (it is free) at {0}/how-to-api and save the two lines shown there as ~/.cdsapirc:\n"
      "    url: {0}/api\n    key: YOUR-TOKEN\n  Then accept the ERA5 licence at\n"
      "    {0}/datasets/reanalysis-era5-pressure-levels?tab=download#manage-licences\n"
      "  To use ERA5 files that you already have, set era5.source: files and era5.path",
      kCdsSite);
  if (account.key.empty()) throw AccessError("no key for the Climate Data Store was found.\n  {}", advice);
  if (account.key.contains(':') || account.url.ends_with("/api/v2")) {
    throw AccessError(
        "the CDS key (UID:KEY) or address (/api/v2) is for the service that closed in 2024.\n  {}", advice);
  }
  if (!std::ranges::all_of(account.key, [](unsigned char letter) { return std::isgraph(letter) != 0; })) {
    throw AccessError("the CDS key holds a space or another stray character.\n  {}", advice);
  }
  return account;
}

}  // namespace dart
