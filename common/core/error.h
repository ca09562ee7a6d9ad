#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fmt/std.h>

#include <exception>
#include <stdexcept>
#include <utility>

namespace dart {

constexpr int kExitFailure = 1;
constexpr int kExitBadInput = 2;
constexpr int kExitTryLater = 75;

/// A failure that is neither the user's nor a service's. Exit status 1.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> message, Args&&... args)
      : std::runtime_error(fmt::format(message, std::forward<Args>(args)...)) {}
};

/// Bad input or settings. The message names the file or setting, the value and the fix.
class InputError : public Error {
 public:
  using Error::Error;
};

/// A refusal that every other item would meet too, such as a wrong key: the stage stops at once.
class AccessError : public InputError {
 public:
  using InputError::InputError;
};

/// An earlier stage has not run. A dry run reports this and succeeds.
class MissingArtifact : public InputError {
 public:
  using InputError::InputError;
};

/// A service is failing, and a later try may succeed.
class TryLater : public Error {
 public:
  using Error::Error;
};

inline int exit_status(const std::exception& error) {
  if (dynamic_cast<const InputError*>(&error) != nullptr) return kExitBadInput;
  return dynamic_cast<const TryLater*>(&error) != nullptr ? kExitTryLater : kExitFailure;
}

/// The status of several failures: what needs a person outranks what only needs patience.
constexpr int worse_status(int first, int second) {
  for (const int status : {kExitBadInput, kExitFailure, kExitTryLater}) {
    if (first == status || second == status) return status;
  }
  return 0;
}

}  // namespace dart
