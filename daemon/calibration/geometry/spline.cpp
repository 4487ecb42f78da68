#include "daemon/calibration/geometry/spline.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/calibration/geometry/numbers.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t order = 4;
constexpr std::size_t most_knots = 4096;

/// Reads the numbers that follow a heading. Fortran lets a minus sign touch the number before it, so a
/// number ends at a blank or at a sign that is not its exponent's.
class Section {
 public:
  Section(std::string_view lowercase_text, std::string_view heading) : heading_(heading) {
    const std::size_t at = lowercase_text.find(lowercase(heading));
    if (at == std::string_view::npos)
      throw InputError("it has no line {}, so it is no Fit2D spline", heading);
    rest_ = lowercase_text.substr(at + heading.size());
  }

  double next() {
    constexpr std::string_view blanks = " \t\n";
    rest_.remove_prefix(std::min(rest_.find_first_not_of(blanks), rest_.size()));
    if (rest_.empty()) throw InputError("it ends within {}", heading_);
    std::size_t size = 1;
    while (size < rest_.size() && blanks.find(rest_[size]) == std::string_view::npos &&
           (rest_[size] != '-' || rest_[size - 1] == 'e')) {
      ++size;
    }
    const std::string_view word = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return number_in(word, what_);
  }

  std::vector<double> next(std::size_t count) {
    std::vector<double> numbers;
    while (numbers.size() < count) numbers.push_back(next());
    return numbers;
  }

 private:
  std::string_view heading_, rest_;
  std::string what_ = fmt::format("a value of {}", heading_);
};

Surface read_surface(std::string_view text, std::string_view heading) {
  Section section(text, heading);
  const std::vector<double> counts = section.next(2);
  const auto read_knots = [&](double count) {
    if (count < 2 * order || count > most_knots || count != std::floor(count)) {
      throw InputError("{} has {} knots; there must be {} to {}", heading, count, 2 * order, most_knots);
    }
    std::vector<double> knots = section.next(static_cast<std::size_t>(count));
    const std::size_t last = knots.size() - order;
    if (!std::ranges::is_sorted(knots) || knots[order - 1] == knots[order] ||
        knots[last - 1] == knots[last]) {
      throw InputError("the knots of {} do not ascend", heading);
    }
    return knots;
  };
  Surface surface;
  surface.knots_x = read_knots(counts[0]);
  surface.knots_y = read_knots(counts[1]);
  surface.coefficients = section.next((surface.knots_x.size() - order) * (surface.knots_y.size() - order));
  return surface;
}

std::uint64_t pixels_between(double low, double high) {
  return static_cast<std::uint64_t>(std::clamp(high - low, 0.0, 1e9));
}

}  // namespace

Spline parse_spline(std::string_view text) {
  const std::string lower = lowercase(text);
  const std::vector<double> region = Section(lower, "VALID REGION").next(4);
  const std::vector<double> sizes = Section(lower, "GRID SPACING, X-PIXEL SIZE, Y-PIXEL SIZE").next(3);
  return {.x_min = region[0],
          .y_min = region[1],
          .x_max = region[2],
          .y_max = region[3],
          .shape = checked_shape(pixels_between(region[1], region[3]), pixels_between(region[0], region[2])),
          .pixel = {sizes[2] * 1e-6, sizes[1] * 1e-6},
          .shift_x = read_surface(lower, "X-DISTORTION"),
          .shift_y = read_surface(lower, "Y-DISTORTION")};
}

/// The recurrence of Cox and de Boor, raising the degree from 0 to 3.
SurfaceSampler::Basis SurfaceSampler::basis_at(const std::vector<double>& knots, double place) {
  const auto inner_begin = knots.begin() + order, inner_end = knots.end() - order;
  place = std::clamp(place, inner_begin[-1], *inner_end);
  const std::size_t above = std::upper_bound(inner_begin, inner_end, place) - knots.begin();
  Basis basis{above - order, {1, 0, 0, 0}};
  for (std::size_t degree = 1; degree < order; ++degree) {
    double carried = 0;
    for (std::size_t i = 0; i < degree; ++i) {
      const double left = knots[above + i - degree], right = knots[above + i];
      const double share = basis.values[i] / (right - left);
      basis.values[i] = carried + (right - place) * share;
      carried = (place - left) * share;
    }
    basis.values[degree] = carried;
  }
  return basis;
}

SurfaceSampler::SurfaceSampler(const Surface& surface, const std::vector<double>& xs) : surface_(&surface) {
  along_x_.reserve(xs.size());
  for (const double x : xs) along_x_.push_back(basis_at(surface.knots_x, x));
}

std::vector<double> SurfaceSampler::at(double y) const {
  const auto blend = [](const Basis& basis, const double* coefficients) {
    return std::inner_product(basis.values.begin(), basis.values.end(), coefficients + basis.first, 0.0);
  };
  const Basis along_y = basis_at(surface_->knots_y, y);
  const std::size_t stride = surface_->knots_y.size() - order;
  std::vector<double> curve(surface_->knots_x.size() - order);
  for (std::size_t i = 0; i < curve.size(); ++i)
    curve[i] = blend(along_y, &surface_->coefficients[i * stride]);
  std::vector<double> values(along_x_.size());
  std::ranges::transform(along_x_, values.begin(), [&](const Basis& x) { return blend(x, curve.data()); });
  return values;
}

}  // namespace scatterd
