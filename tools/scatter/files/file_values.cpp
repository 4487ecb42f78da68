#include "tools/scatter/files/file_values.hpp"

#include <algorithm>
#include <cmath>

#include "daemon/base/log.hpp"
#include "daemon/formats/hdf5/access.hpp"
#include "daemon/outputs/nexus/layout.hpp"
#include "scatterd/config.hpp"
#include "tools/scatter/files/written_numbers.hpp"

namespace scatterd {
namespace {

/// Gives the names of the values that a result file's own stages computed. The next run makes its own.
std::vector<std::string> computed_names(hid_t file) {
  try {
    Config config = parse_config(entry_text(file, "process/config"), "/");
    config.values.clear();
    return config.value_names();
  } catch (const InputError&) {
    return {};  // A program that builds its config records none.
  }
}

std::vector<double> read_numbers(const std::string& location, bool may_be_absent) {
  const std::filesystem::path path = file_of(location);
  const std::string name = location.substr(std::min(location.size(), path.native().size() + 2));
  const auto held = h5::lock();
  const h5::Handle file = h5in::open_file(path);
  if (may_be_absent && !h5in::has_dataset(file, name)) return {no_value};
  const h5::Handle dataset = h5in::open_dataset(file, name);
  const auto count = H5Sget_simple_extent_npoints(h5::Handle(H5Dget_space(dataset), "read its shape"));
  if (count < 1 || static_cast<std::uint64_t>(count) > max_rows / 16)
    throw InputError("it has {} numbers, not one for each frame", count);
  std::vector<double> numbers(count);
  h5::check(H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, numbers.data()),
            "read it as numbers");
  return numbers;
}

/// A header's number may be followed by its unit.
double number_in_header(const ImagePlace& place, const std::string& key) {
  const std::optional<std::string> text = place.stack.header_entry(place.index, key);
  if (!text) throw InputError("its header has no such key");
  if (const std::optional<double> date = written_date(*text)) return *date;
  if (const std::optional<double> number = plain_number(text->substr(0, text->find_first_of(" \t"))))
    return *number;
  throw InputError("{} is no number", quoted_text(*text));
}

}  // namespace

FileValues::FileValues(std::vector<std::string> names, const std::vector<std::string>& sources)
    : names_(std::move(names)) {
  for (const std::string& given : sources) {
    const std::size_t equals = given.find('=');
    if (equals == 0 || equals >= given.size() - 1)
      throw InputError("--value is NAME=KEY, NAME=/dataset or NAME=FILE.h5::/dataset, not {}",
                       quoted_text(given));
    const Source source{given.substr(0, equals), given.substr(equals + 1)};
    if (std::ranges::count(sources_, source.name, &Source::name) > 0)
      throw InputError("--value gives {} twice", quoted_text(source.name));
    has_monitor_ |= source.name == "monitor";
    add(source);
  }
}

void FileValues::add(Source source) {
  if (source.name != "time" && source.name != "monitor" && std::ranges::count(names_, source.name) == 0)
    names_.push_back(source.name);
  sources_.push_back(std::move(source));
}

void FileValues::add_those_of(const std::filesystem::path& result) {
  const auto held = h5::lock();
  const h5::Handle file = h5in::open_file(result);
  const std::vector<std::string> computed = computed_names(file);
  for (const std::string& name : h5in::names_in(file, "/entry/values")) {
    if (std::ranges::count(computed, name) + std::ranges::count(sources_, name, &Source::name) == 0)
      add({name, "/entry/values/" + name, true});
  }
  has_monitor_ |= std::ranges::any_of(entry_numbers<double>(file, "values/monitor"),
                                      [](double one) { return !std::isnan(one); });
}

FileValues::Numbers FileValues::numbers_at(const std::string& location, std::uint64_t expected,
                                           bool may_be_absent) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find(datasets_, location, &std::pair<std::string, Numbers>::first);
  if (found != datasets_.end()) {
    std::rotate(found, found + 1, datasets_.end());
    return datasets_.back().second;
  }
  const auto numbers = std::make_shared<const std::vector<double>>(read_numbers(location, may_be_absent));
  if (numbers->size() != 1 && numbers->size() != expected && !may_be_absent)
    log_warning("{} has {} numbers for {} frames; they are joined from the first on", quoted_text(location),
                numbers->size(), expected);
  if (datasets_.size() == 4 * sources_.size()) datasets_.pop_front();
  return datasets_.emplace_back(location, numbers).second;
}

double FileValues::read(const Source& source, const ImagePlace& place, std::uint64_t id,
                        std::uint64_t length) const {
  const bool is_in_other_file = file_of(source.text) != source.text;
  if (!is_in_other_file && !source.text.starts_with('/')) return number_in_header(place, source.text);
  const Numbers numbers = is_in_other_file ? numbers_at(source.text, length, false)
                                           : numbers_at(file_of(place.location).string() + "::" + source.text,
                                                        place.stack.size(), source.is_own);
  const std::uint64_t index = numbers->size() == 1 ? 0 : is_in_other_file ? id : place.index;
  return index < numbers->size() ? (*numbers)[index] : no_value;
}

void FileValues::fill(Frame& frame, const ImagePlace& place, std::uint64_t length, bool must_succeed) const {
  for (const Source& source : sources_) {
    if (source.is_own && !place.is_result) continue;
    frame.values.resize(names_.size(), no_value);
    double& value = source.name == "time" ? frame.time
                    : source.name == "monitor"
                        ? frame.monitor
                        : frame.values[std::ranges::find(names_, source.name) - names_.begin()];
    try {
      value = read(source, place, frame.id, length);
    } catch (const std::runtime_error& error) {
      const std::string cause = fmt::format("{} gets no {} from {}: {}", frame.source,
                                            quoted_text(source.name), quoted_text(source.text), error.what());
      if (must_succeed) throw InputError("{}", cause);
      log_warning("{}", cause);
    }
  }
}

}  // namespace scatterd
