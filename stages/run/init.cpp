#include "stages/run/init.h"

#include "common/core/error.h"
#include "common/core/log.h"

namespace dart {

void write_configuration(const Arguments& arguments) {
  static constexpr std::string_view kStudy =
#include "pipeline.yaml.inc"
      ;
  const fs::path path = arguments.config.empty() ? "pipeline.yaml" : arguments.config;
  if (fs::exists(path) && !arguments.force)
    throw InputError("{} exists; name another file with --config, or replace it with --force", path);
  if (!arguments.dry_run) write_atomically(path, kStudy);
  inform("{} {}; edit it, and see what is ahead with dart-run --dry-run",
         arguments.dry_run ? "would write" : "wrote", path);
}

}  // namespace dart
