#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace scatterd {

/// The output function of SplitMix64: consecutive numbers give independent ones.
constexpr std::uint64_t scrambled(std::uint64_t number) {
  std::uint64_t bits = (number + 1) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

/// Draws Poisson counts for many places, each with a mean of its own, in a few nanoseconds a draw. Means
/// are rounded by at most 0.1%, so that places can share tables of the distribution.
class PoissonField {
 public:
  /// Means are cut to the range from 1e-9 to 1e5.
  explicit PoissonField(const std::vector<float>& means);

  /// A field with a place for every mean, for frames whose means differ. `place_of` finds that place.
  static PoissonField of_every_mean();
  static std::size_t place_of(float mean);

  /// The count at `place` for a uniform random number.
  std::uint32_t draw(std::size_t place, std::uint32_t random) const {
    const Table& table = tables_[table_at_[place]];
    std::uint32_t step = table.guide[random >> 24];
    while (random > table.cumulative[step]) ++step;
    return table.lowest + step;
  }

 private:
  struct Table {
    std::uint32_t lowest = 0;                ///< Smaller counts are too rare to be drawn.
    std::vector<std::uint32_t> cumulative;   ///< The largest random number that gives each count.
    std::array<std::uint16_t, 256> guide{};  ///< Where to start looking, by the random number's top byte.
  };

  static Table table_for(double mean);

  std::vector<Table> tables_;
  std::vector<std::uint16_t> table_at_;
};

}  // namespace scatterd
