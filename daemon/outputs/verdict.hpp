#pragma once

#include <bitset>

#include "scatterd/series.hpp"

namespace scatterd {

/// What can be wrong with a series. docs/reference/faults.md defines each.
enum class Flaw : std::uint8_t {
  lost_frames,
  early_end,
  bad_monitors,
  missing_values,
  left_out,
  write_failed,
  part
};
inline constexpr std::array flaw_names{"lost_frames", "early_end",    "bad_monitors", "missing_values",
                                       "left_out",    "write_failed", "part"};
inline constexpr const char* whole_verdict = "whole";

/// Says whether a closed series is whole and usable, and if not, why.
class Verdict {
 public:
  Verdict() = default;
  Verdict(const Series& series, const SeriesEnd& end);
  /// Reads what `text` gave.
  explicit Verdict(std::string_view text);

  void add(Flaw flaw, bool holds = true) { flaws_[static_cast<std::size_t>(flaw)] = has(flaw) || holds; }
  bool has(Flaw flaw) const { return flaws_[static_cast<std::size_t>(flaw)]; }

  /// The names of its flaws, or else the one word for a whole series.
  std::vector<std::string> words() const;
  std::string text() const;

 private:
  std::bitset<flaw_names.size()> flaws_;
};

}  // namespace scatterd
