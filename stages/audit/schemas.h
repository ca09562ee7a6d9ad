#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/core/json.h"

namespace dart {

/// The schemas that are installed with the product. Safe from any thread.
class Schemas {
 public:
  Schemas();
  Schemas(const Schemas&) = delete;
  Schemas& operator=(const Schemas&) = delete;
  ~Schemas();

  /// The kind of artifact at this path in a work folder; empty if it is none.
  [[nodiscard]] std::string kind_of(const std::string& label) const;

  /// How a file's description breaks its kind's schema; empty if it does not.
  [[nodiscard]] std::string violation(const std::string& kind, const Json& description) const;

 private:
  struct Schema;

  std::vector<std::unique_ptr<Schema>> schemas_;
};

}  // namespace dart
