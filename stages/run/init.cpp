#include "stages/run/init.h"

#include "common/core/error.h"
#include "common/core/log.h"
#include "common/stage/ownership.h"

namespace dart {

void write_configuration(const Arguments& arguments) {
  static constexpr std::string_view kStudy =
#include "pipeline.yaml.inc"
      ;
  const fs::path path = arguments.config.empty() ? "pipeline.yaml" : arguments.config;
  if (fs::is_directory(path)) throw InputError("--config {}: that is a folder; name a file", path);
  if (is_present(path) && !arguments.force)
    throw InputError("{} exists; name another file with --config, or set it aside with --force", path);
  if (!arguments.dry_run) {
    if (is_present(path)) warn("{} is now {}", path, move_to_free_name(path, path.string() + ".old"));
    write_atomically(path, kStudy);
  }
  inform("{} {}; edit it, and see what is ahead with dart-run --dry-run",
         arguments.dry_run ? "would write" : "wrote", path);
}

}  // namespace dart
