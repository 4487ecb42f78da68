// A request names an array by its `path`, and its rows by `first`, `count` and `step`. The work and the size
// of each reply are bounded.
#include "daemon/service/page/array_replies.hpp"

#include <cmath>

#include "daemon/base/numbers.hpp"
#include "daemon/service/page/guides.hpp"
#include "daemon/service/page/replies.hpp"
#include "daemon/stages/windows/window_weights.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::uint64_t most_read = std::uint64_t{1} << 27, most_sent = std::uint64_t{1} << 20,
                        most_paths = 32;

std::vector<std::uint64_t> sizes_of(const ArraySource& arrays, const std::string& path) {
  std::vector<std::uint64_t> sizes = arrays.sizes(path);
  if (sizes.empty()) throw Reply{404, fmt::format("there is no array {}\n", quoted_text(path))};
  return sizes;
}

/// Without a `count`, these are all rows that there are.
Stride rows_of(const Request& request, std::uint64_t size) {
  const std::uint64_t step = whole_parameter(request, "step", 1, 1);
  return {whole_parameter(request, "first", 0), whole_parameter(request, "count", divide_up(size, step)),
          step};
}

void check_size(std::uint64_t rows, std::uint64_t read_in_each, std::uint64_t sent_of_each) {
  if (rows > most_read / std::max<std::uint64_t>(1, read_in_each) ||
      rows > most_sent / std::max<std::uint64_t>(1, sent_of_each))
    throw InputError("that is too much for one request");
}

Stride thinned(std::uint64_t bins) {
  const std::uint64_t step = divide_up(bins, most_curve_bins);
  return {0, divide_up(bins, step), step};
}

/// Gives each `path` of the request, and those of all arrays in its `group`.
std::vector<std::string> paths_of(const ArraySource& arrays, const Request& request) {
  if (request.query.count("path") > most_paths) throw InputError("that is too much for one request");
  std::vector<std::string> paths;
  for (const auto& [name, value] : request.query) {
    if (name == "path") paths.push_back(value);
  }
  if (const std::string group = request.text("group"); !group.empty()) {
    for (const std::string& name : arrays.names_in(group)) paths.push_back(fmt::format("{}/{}", group, name));
  }
  return paths;
}

/// Gives one `row` of lists and tables. Those that there are not are left out.
Reply row(const ArraySource& arrays, const Request& request) {
  const Stride at{whole_parameter(request, "row", 0)};
  Json json = Json::object();
  for (const std::string& path : paths_of(arrays, request)) {
    const std::vector<std::uint64_t> sizes = arrays.sizes(path);
    if (sizes.size() == 1) json[path] = arrays.read(path, {at}).front();
    if (sizes.size() == 2 && sizes[1] > 0) json[path] = arrays.read(path, {at, thinned(sizes[1])});
  }
  return json_reply(json);
}

/// Gives what tables, and stacks of tables, have at one `row` and `column`.
Reply point(const ArraySource& arrays, const Request& request) {
  const Stride at{whole_parameter(request, "row", 0)}, column{whole_parameter(request, "column", 0)};
  Json json = Json::object();
  for (const std::string& path : paths_of(arrays, request)) {
    const std::vector<std::uint64_t> sizes = arrays.sizes(path);
    if (sizes.size() == 2) json[path] = arrays.read(path, {at, column}).front();
    if (sizes.size() == 3 && sizes[0] > 0) json[path] = arrays.read(path, {thinned(sizes[0]), at, column});
  }
  return json_reply(json);
}

/// Gives rows of a list, of a table, or of the table at `index` in a stack. Of the `columns` from `left` on,
/// each run of `pool` gives its highest number, so that no peak is lost. A table comes as float32 unless it
/// is to be `exact`.
Reply block(const ArraySource& arrays, const Request& request) {
  const std::string path = request.text("path");
  const std::vector<std::uint64_t> sizes = sizes_of(arrays, path);
  const Stride rows = rows_of(request, sizes[sizes.size() > 2 ? 1 : 0]);
  const Stride columns{whole_parameter(request, "left", 0),
                       sizes.size() == 1 ? 1 : whole_parameter(request, "columns", sizes.back(), 1)};
  const std::uint64_t pool = whole_parameter(request, "pool", 1, 1), width = divide_up(columns.count, pool);
  check_size(rows.count, columns.count, width);
  std::vector<Stride> strides{rows};
  if (sizes.size() > 1) strides.push_back(columns);
  if (sizes.size() > 2) strides.insert(strides.begin(), Stride{whole_parameter(request, "index", 0)});
  std::vector<double> cells;
  cells.reserve(rows.count * width);
  const auto take = [&](std::span<const double> piece) {
    for (; !piece.empty(); piece = piece.subspan(columns.count)) {
      for (std::uint64_t first = 0; first < columns.count; first += pool) {
        double highest = piece[first];
        for (const double number : piece.subspan(first, std::min(pool, columns.count - first)))
          highest = number > highest || std::isnan(highest) ? number : highest;
        cells.push_back(highest);
      }
    }
  };
  if (rows.count > 0) arrays.read_pieces(path, strides, take);
  return numbers_reply({{"rows", rows.count}, {"columns", width}}, cells,
                       sizes.size() > 1 && !request.query.contains("exact"));
}

/// A sum stays NaN only if all its parts are.
void add_to(double& sum, double part) {
  if (!std::isnan(part)) sum = std::isnan(sum) ? part : sum + part;
}

/// Gives the area between the two ends of `range`, as a window of the config would: for each of the rows of
/// a table of curves, or for each voxel of a stack of slices. With `baseline`, that is taken off.
Reply range(const ArraySource& arrays, const Request& request) {
  const Json ends = parse_json(request.text("range"), "the range");
  if (!ends.is_array() || ends.size() != 2 || !ends[0].is_number() || !ends[1].is_number())
    throw InputError("the range must be two numbers in [ ]");
  const WindowWeights window =
      weigh_windows({{"range", ends.get<std::array<double, 2>>(), request.query.contains("baseline")}},
                    axis_of(arrays, request));
  const Stride bins{window.ranges[0][0], window.ranges[0][1] - window.ranges[0][0]};
  const double* weights = &window.weights[bins.first];
  const std::string path = request.text("path");
  const std::vector<std::uint64_t> sizes = sizes_of(arrays, path);
  std::uint64_t seen = 0;
  if (sizes.size() == 3) {
    check_size(sizes[1], sizes[2] * bins.count, sizes[2]);
    std::vector<double> areas(sizes[1] * sizes[2], no_value);
    arrays.read_pieces(path, {bins, {0, sizes[1]}, {0, sizes[2]}}, [&](std::span<const double> piece) {
      for (; !piece.empty(); piece = piece.subspan(sizes[2]), ++seen) {
        double* sums = &areas[seen % sizes[1] * sizes[2]];
        const double weight = weights[seen / sizes[1]];
        for (std::uint64_t i = 0; i < sizes[2]; ++i) add_to(sums[i], weight * piece[i]);
      }
    });
    return numbers_reply({{"rows", sizes[1]}, {"columns", sizes[2]}}, areas, true);
  }
  const Stride rows = rows_of(request, sizes[0]);
  check_size(rows.count, bins.count, 1);
  std::vector<double> areas(rows.count, no_value);
  arrays.read_pieces(path, {rows, bins}, [&](std::span<const double> piece) {
    for (; !piece.empty(); piece = piece.subspan(bins.count), ++seen) {
      for (std::uint64_t bin = 0; bin < bins.count; ++bin) add_to(areas[seen], weights[bin] * piece[bin]);
    }
  });
  return numbers_reply({{"rows", rows.count}, {"columns", 1}}, areas, false);
}

}  // namespace

std::vector<double> axis_of(const ArraySource& arrays, const Request& request) {
  const std::string path = request.text("axis");
  const std::uint64_t bins = sizes_of(arrays, path)[0];
  if (bins == 0 || bins > most_sent) throw InputError("{} is no axis", quoted_text(path));
  return arrays.read(path, {{0, bins}});
}

std::vector<ArrayReply> array_replies() {
  return {{"row", row}, {"point", point}, {"block", block}, {"range", range}};
}

}  // namespace scatterd
