#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

namespace scatterd {

/// A choice among frames, lines or sectors, by their numbers. By default it has them all.
class NumberChoice {
 public:
  NumberChoice() = default;

  /// Takes every so many numbers from `first`, and none from `end` on.
  NumberChoice(std::uint64_t first, std::optional<std::uint64_t> end, std::uint64_t every);

  /// Reads `all`, or a list such as 0,5,10-20,100-200:10,500-. A range includes its last number. Throws
  /// InputError, which names the `option`.
  NumberChoice(std::string_view list, std::string_view option);

  /// Gives the lowest chosen number that is at least `from`, if there is one.
  std::optional<std::uint64_t> next(std::uint64_t from) const;

  bool has(std::uint64_t number) const { return next(number) == number; }
  bool has_all() const;

  /// Gives a number from `length` on that the list asks for. A range without an end asks only for its first.
  std::optional<std::uint64_t> named_from(std::uint64_t length) const;

  /// Calls `take` once with each chosen number below `length`, in rising order.
  template <class Take>
  void each(std::uint64_t length, Take take) const {
    for (auto number = next(0); number && *number < length; number = next(*number + 1)) take(*number);
  }

 private:
  static constexpr std::uint64_t no_end = std::numeric_limits<std::uint64_t>::max();

  struct Range {
    std::uint64_t first = 0, last = no_end, step = 1;

    std::optional<std::uint64_t> next(std::uint64_t from) const;
  };

  std::vector<Range> ranges_ = std::vector<Range>(1, Range{0, no_end, 1});
  bool is_list_ = false;
};

}  // namespace scatterd
