#include "daemon/calibration/pixel_rule.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace scatterd {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

std::uint32_t float_bits(double value) {
  return std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

std::uint32_t integer_bits(double value) {
  return static_cast<std::uint32_t>(static_cast<std::int64_t>(value));
}

PixelRule float_rule(const Validity& validity, double least, double greatest) {
  auto lowest = static_cast<float>(least);
  if (lowest < least) lowest = std::nextafter(lowest, std::numeric_limits<float>::infinity());
  return {float_bits(lowest), float_bits(greatest), float_bits(validity.dummy.value_or(0)),
          float_bits(validity.dummy ? validity.delta_dummy : -1)};
}

template <class T>
PixelRule integer_rule(const Validity& validity, double least, double greatest) {
  using Limits = std::numeric_limits<T>;
  least = std::max<double>(std::ceil(least), validity.markers && !validity.underload ? 0 : Limits::lowest());
  greatest = std::min(greatest, static_cast<double>(Limits::max()) -
                                    (validity.markers && !Limits::is_signed ? validity.unsigned_markers : 0));
  const double first =
      validity.dummy ? std::max(least, std::ceil(*validity.dummy - validity.delta_dummy)) : infinity;
  const double last =
      validity.dummy ? std::min(greatest, std::floor(*validity.dummy + validity.delta_dummy)) : 0;
  if (least > greatest || (first == least && last == greatest)) return {~0U, 0, ~0U, 1};  // nothing is kept
  PixelRule rule{integer_bits(least), integer_bits(greatest - least)};
  if (first <= last) {
    rule.first_dummy = integer_bits(first);
    rule.dummies = integer_bits(last - first + 1);
  }
  const double plain = first <= last && last >= 0 ? first : greatest + 1;
  if (least <= 0) rule.plain = std::bit_floor(integer_bits(std::clamp(plain, 0.0, 0x1p31)));
  return rule;
}

}  // namespace

PixelRule rule_for(const Validity& validity, Dtype dtype, std::optional<double> threshold) {
  const double least = std::max(threshold.value_or(-infinity), validity.underload.value_or(-infinity));
  const double greatest = validity.saturation ? static_cast<double>(*validity.saturation) : infinity;
  return with_type(dtype, [&]<class T>(T) {
    if constexpr (std::is_same_v<T, float>) {
      return float_rule(validity, least, greatest);
    } else {
      return integer_rule<T>(validity, least, greatest);
    }
  });
}

}  // namespace scatterd
