// libFuzzer targets. One program holds them all, and SCATTERD_FUZZ_TARGET names the one to run.
#pragma once

#include <filesystem>
#include <vector>

#include "scatterd/errors.hpp"
#include "scatterd/frame.hpp"

namespace scatterd::fuzz {

/// Adds a target. It may throw InputError; any other exception is a finding.
struct Target {
  Target(const char* name, void (*run)(Bytes)) noexcept;
};

/// A file with this content, until the next call.
std::filesystem::path file_with(Bytes content);

/// The pieces between `separator`s, each in memory of its own, so that a read past its end shows.
std::vector<std::vector<std::uint8_t>> split(Bytes input, std::string_view separator);

/// Ends the run as a finding unless `holds`.
void require(bool holds);

/// Lets a target go on after a refusal.
template <class Action>
void may_refuse(Action action) {
  try {
    action();
  } catch (const InputError&) {
    return;
  }
}

}  // namespace scatterd::fuzz
