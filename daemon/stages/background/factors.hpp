#pragma once

#include <algorithm>

#include "scatterd/config.hpp"

namespace scatterd {

/// What a frame's curve and its background are multiplied by before they are subtracted.
class Factors {
 public:
  struct Pair {
    double own, background;
  };

  Factors(const Config& config, const BackgroundConfig& background)
      : transmission_(source_of(config, background.transmission)),
        thickness_(source_of(config, background.thickness)),
        scale_(background.scale),
        absolute_scale_(background.absolute_scale),
        background_transmission_(background.background_transmission) {}

  /// `value_of` gives a frame's value by its index in the config's `values`. One that is absent or not above
  /// 0 makes the factors NaN.
  template <class ValueOf>
  Pair of(ValueOf value_of) const {
    const double both = absolute_scale_ / thickness_.get(value_of);
    return {both / transmission_.get(value_of), both * scale_};
  }

  /// Gives the transmission of a background whose frames have these values.
  template <class ValueOf>
  double background_transmission(ValueOf value_of) const {
    if (background_transmission_) return *background_transmission_;
    return transmission_.index ? transmission_.get(value_of) : 1;
  }

 private:
  struct Source {
    std::optional<std::size_t> index;
    double constant = 1;

    template <class ValueOf>
    double get(ValueOf value_of) const {
      const double number = index ? value_of(*index) : constant;
      return number > 0 ? number : no_value;
    }
  };

  static Source source_of(const Config& config, const Factor& factor) {
    if (const auto* name = std::get_if<std::string>(&factor))
      return {std::ranges::find(config.values, *name) - config.values.begin()};
    return {std::nullopt, std::get<double>(factor)};
  }

  Source transmission_, thickness_;
  double scale_, absolute_scale_;
  std::optional<double> background_transmission_;
};

}  // namespace scatterd
