#include "stages/run/secrets.h"

#include <unistd.h>

#include <cstdlib>
#include <regex>

#include "common/core/text.h"

namespace dart {
namespace {

/// By its text, since `{bucket}` is no host that a URL parser takes.
std::string without_secrets(const std::string& address) {
  const size_t start = address.find("://") + 3;
  const size_t at = address.rfind('@');
  // This may end a password that holds one of those marks, so no part is safe to show.
  if (at != std::string::npos && at > address.find_first_of("/?#", start))
    return address.substr(0, start) + "withheld.invalid";
  const std::string rest = address.substr(at == std::string::npos ? start : at + 1);
  return address.substr(0, start) + rest.substr(0, rest.find_first_of("?#"));
}

fs::path private_folder() {
  const fs::path state = environment("XDG_STATE_HOME");
  const fs::path home = environment("HOME");
  if (!state.is_absolute() && !home.is_absolute())
    throw InputError("the jobs need a password, and there is no HOME or XDG_STATE_HOME to keep it in");
  return (state.is_absolute() ? state : home / ".local/state") / "dart";
}

}  // namespace

PartedSettings part_settings(const Study& study) {
  PartedSettings parted{frozen(study), {}};
  for (const auto& [name, section] : parted.open.items()) {
    if (name == "models" || !section.contains("url")) continue;
    Json& url = section["url"];
    const Json whole = url;
    for (Json& address : url) address = without_secrets(address.get<std::string>());  // one, or a list
    if (url != whole) parted.secrets.push_back(name + ".url=" + whole.dump());
  }
  return parted;
}

bool holds_secret(std::string_view line) {
  // A name that is given a value, as in API_KEY=... or `key: ...`; an option such as --password; or a login.
  static const std::regex kSecret(
      R"((key|token|secret|pass|pw|auth|credential)\w*\s*[=:]|--\w*(key|token|pass))"
      R"(|(://|proxy=).*@|\s(-u|--user)\s*\S+:)",
      std::regex::icase);
  return std::regex_search(line.begin(), line.end(), kSecret);
}

fs::path private_file(const std::string& text) {
  const fs::path folder = private_folder();
  fs::create_directories(folder);
  for (const auto& entry : fs::directory_iterator(folder)) {
    if (entry.is_regular_file() && read_file(entry) == text) return entry;
  }
  // A name made from the text would let others test their guesses at it.
  std::string name = folder / "job-XXXXXX";
  const int descriptor = ::mkstemp(name.data());
  if (descriptor < 0) throw Error("cannot write in {}", folder);
  ::close(descriptor);
  const std::string_view bytes = text;
  write_file(name, {&bytes, 1});
  return name;
}

}  // namespace dart
