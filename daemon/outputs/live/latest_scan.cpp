#include "daemon/outputs/live/latest_scan.hpp"

#include <algorithm>

#include "daemon/base/bytes.hpp"
#include "daemon/outputs/live/series_list.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

/// The maps take at most 64 MiB. The page gathers any further one from the files.
constexpr std::size_t most_map_numbers = std::size_t{1} << 23;
constexpr std::string_view value_prefix = "values/";

const DerivedResult::Array* find(const DerivedResult& result, std::string_view name) {
  const auto found =
      std::ranges::find_if(result.arrays, [&](const auto& array) { return array.form.name == name; });
  return found == result.arrays.end() ? nullptr : &*found;
}

std::uint64_t count_in(const DerivedResult& result, std::string_view name) {
  const DerivedResult::Array* array = find(result, name);
  return array == nullptr ? 0 : static_cast<std::uint64_t>(number_in(*array, 0));
}

/// Calls `use` with a zero of the array's type.
template <class Use>
auto with_number_type(const DerivedResult::Array& array, Use use) {
  const std::string& dtype = array.form.dtype;
  if (dtype == "float32") return use(float{});
  if (dtype == "uint8") return use(std::uint8_t{});
  if (dtype == "uint32") return use(std::uint32_t{});
  return dtype == "uint64" ? use(std::uint64_t{}) : use(double{});
}

void append(std::vector<double>& numbers, const DerivedResult::Array& array, const Stride& stride) {
  with_number_type(array, [&]<class T>(T) {
    for (std::uint64_t i = 0; i < stride.count; ++i)
      numbers.push_back(
          static_cast<double>(load<T>(&array.bytes[(stride.first + i * stride.step) * sizeof(T)])));
  });
}

std::string path_of_slices(const std::string& name) {
  if (name.starts_with(value_prefix)) return "tomography/maps/" + name.substr(value_prefix.size());
  if (name == "slices") return "tomography/data/slices";
  if (name == "radial" || name == "x" || name == "y") return "tomography/data/" + name + "_axis";
  return "tomography/" + name;
}

}  // namespace

double number_in(const DerivedResult::Array& array, std::size_t index) {
  return with_number_type(
      array, [&]<class T>(T) { return static_cast<double>(load<T>(&array.bytes[index * sizeof(T)])); });
}

std::vector<double> numbers_of(const DerivedResult::Array& array) {
  std::vector<double> numbers;
  append(numbers, array,
         {0, array.bytes.size() / with_number_type(array, [](auto zero) { return sizeof zero; })});
  return numbers;
}

void LatestScan::take(const Series& series, const DerivedResult& result) {
  const bool is_band = result.topic == Topic::map;
  if (!is_band && (result.topic || find(result, "slices") == nullptr)) return;
  const std::uint64_t scan = count_in(result, "scan");
  const std::lock_guard lock(mutex_);
  if (scan < scan_ || scan == 0) return;
  if (std::exchange(scan_, scan) != scan) {
    summary_ = {summary_.map_changes + 1, summary_.slice_changes + 1};
    arrays_.clear();
  }
  is_band ? take_band(series, result) : take_slices(result);
}

void LatestScan::take_band(const Series& series, const DerivedResult& band) {
  ++summary_.map_changes;
  if (const std::uint64_t number = count_in(band, "series_number"); number > 0) {
    summary_.series.resize(std::max<std::size_t>(summary_.series.size(), number));
    summary_.series[number - 1] = SeriesList::key_of(series);
  }
  for (const char* name : {"lines_done", "lines_redone", "off_grid", "surplus", "is_final"})
    summary_.counts[name] = count_in(band, name);
  const DerivedResult::Array *fast = find(band, "fast"), *slow = find(band, "slow");
  if (fast == nullptr || slow == nullptr) return;
  arrays_["scan/data/fast_axis"] = std::make_shared<Array>(Array{fast->form.shape, numbers_of(*fast)});
  arrays_["scan/data/slow_axis"] = std::make_shared<Array>(Array{slow->form.shape, numbers_of(*slow)});
  const std::uint64_t lines = slow->form.shape.at(0), points = fast->form.shape.at(0);
  std::size_t kept = 0;
  for (const DerivedResult::Array& array : band.arrays) {
    const std::string& name = array.form.name;
    const bool is_value = name.starts_with(value_prefix);
    if (array.form.shape.size() != 2 || (is_value && (kept + 3) * lines * points > most_map_numbers))
      continue;
    kept += is_value ? 1 : 0;
    std::shared_ptr<Array>& map =
        arrays_[is_value ? "scan/data/" + name.substr(value_prefix.size()) : "scan/" + name];
    if (!map)
      map = std::make_shared<Array>(
          Array{{lines, points}, std::vector(lines * points, is_value ? no_value : 0)});
    const std::vector<double> numbers = numbers_of(array);
    const std::uint64_t first = count_in(band, "first_line") * points;
    if (first + numbers.size() <= map->numbers.size()) std::ranges::copy(numbers, &map->numbers[first]);
  }
}

void LatestScan::take_slices(const DerivedResult& slices) {
  ++summary_.slice_changes;
  summary_.counts["projections"] = count_in(slices, "projections");
  const auto whole = std::make_shared<const DerivedResult>(slices);
  for (const DerivedResult::Array& array : whole->arrays)
    arrays_[path_of_slices(array.form.name)] =
        std::make_shared<Array>(Array{array.form.shape, {}, {whole, &array}});
}

LatestScan::Summary LatestScan::summary() const {
  const std::lock_guard lock(mutex_);
  Summary summary = summary_;
  for (const auto& [path, array] : arrays_) summary.sizes[path] = array->sizes;
  return summary;
}

std::vector<std::string> LatestScan::names_in(const std::string& group) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const auto& [path, array] : arrays_) {
    if (path.starts_with(group + "/")) names.push_back(path.substr(group.size() + 1));
  }
  return names;
}

std::vector<std::uint64_t> LatestScan::sizes(const std::string& path) const {
  const std::lock_guard lock(mutex_);
  return arrays_.contains(path) ? arrays_.at(path)->sizes : std::vector<std::uint64_t>();
}

void LatestScan::read_pieces(const std::string& path, std::vector<Stride> strides, const Take& take) const {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Array> array = arrays_.contains(path) ? arrays_.at(path) : nullptr;
  lock.unlock();
  if (!array || strides.size() > 3 || !std::ranges::equal(strides, array->sizes, &Stride::fits))
    throw InputError("{} has no such part", quoted_text(path));
  std::vector<std::uint64_t> sizes = array->sizes;
  sizes.insert(sizes.begin(), 3 - sizes.size(), 1);
  strides.insert(strides.begin(), 3 - strides.size(), Stride());
  const Stride tables = strides[0], rows = strides[1];
  std::vector<double> numbers;
  for (std::uint64_t i = 0; i < tables.count * rows.count; ++i) {
    Stride row = strides[2];
    const std::uint64_t table = tables.first + i / rows.count * tables.step;
    row.first += (table * sizes[1] + rows.first + i % rows.count * rows.step) * sizes[2];
    numbers.clear();
    if (array->part) {
      append(numbers, *array->part, row);
    } else {
      const std::lock_guard while_copying(mutex_);
      for (std::uint64_t k = 0; k < row.count; ++k)
        numbers.push_back(array->numbers[row.first + k * row.step]);
    }
    take(numbers);
  }
}

}  // namespace scatterd
