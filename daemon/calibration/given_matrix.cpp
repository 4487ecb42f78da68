#include "daemon/calibration/given_matrix.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "daemon/base/hash.hpp"
#include "daemon/base/log.hpp"
#include "daemon/base/numbers.hpp"
#include "daemon/formats/npz.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t most_bins = std::size_t{1} << 24;

using Indices = std::vector<std::uint32_t>;

/// Expands CSR row offsets into the row of each entry.
Indices expanded(const Indices& starts, std::size_t entries) {
  if (starts.empty() || starts.front() != 0 || starts.back() != entries || !std::ranges::is_sorted(starts)) {
    throw InputError("its indptr does not go with its {} entries", entries);
  }
  Indices rows(entries);
  for (std::uint32_t row = 0; row + 1 < starts.size(); ++row)
    std::fill(rows.begin() + starts[row], rows.begin() + starts[row + 1], row);
  return rows;
}

/// Builds a CSR matrix from coordinates. Duplicate entries are added up, as in scipy.
Matrix gathered(std::size_t bins, const Indices& rows, const Indices& pixels,
                const std::vector<float>& weights) {
  Indices order(rows.size());
  std::iota(order.begin(), order.end(), 0);
  const auto place = [&](std::uint32_t i) { return std::pair(rows[i], pixels[i]); };
  if (!std::ranges::is_sorted(order, {}, place)) std::ranges::stable_sort(order, {}, place);
  Matrix matrix{.offsets = Indices(bins + 1)};
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i == 0 || place(order[i]) != place(order[i - 1])) {
      ++matrix.offsets[rows[order[i]] + 1];
      matrix.pixels.push_back(pixels[order[i]]);
      matrix.weights.push_back(0);
    }
    matrix.weights.back() += weights[order[i]];
  }
  std::partial_sum(matrix.offsets.begin(), matrix.offsets.end(), matrix.offsets.begin());
  return matrix;
}

/// Says whether a cake's rows go through all azimuths for each radial bin, as those of pyFAI's engines do.
bool is_radial_major(const Npz& file, bool is_like_pyfai) {
  const std::string usual = is_like_pyfai ? "radial" : "azimuthal";
  const std::string major = file.has("major") ? lowercase(file.text("major")) : usual;
  if (major != "radial" && major != "azimuthal")
    throw InputError("its major is {}, not radial or azimuthal", quoted_text(major));
  if (!file.has("major"))
    log_warning("a cake's matrix has no array `major`, so its {} bin is taken to change slowest", usual);
  return major == "radial";
}

GivenMatrix matrix_in(const Npz& file) {
  const std::string format = file.has("format") ? file.text("format") : "csr";
  if (format != "csr" && format != "csc" && format != "coo")
    throw InputError("its format is {}; save it with .tocsr()", quoted_text(format));
  const std::vector<float> weights = file.numbers<float>("data");
  const bool listed = format == "coo";
  const Indices starts = listed ? Indices() : file.numbers<std::uint32_t>("indptr");
  Indices rows = listed ? file.numbers<std::uint32_t>("row") : expanded(starts, weights.size());
  Indices pixels = file.numbers<std::uint32_t>(listed ? "col" : "indices");
  if (format == "csc") std::swap(rows, pixels);
  if (weights.empty() || rows.size() != weights.size() || pixels.size() != weights.size()) {
    throw InputError("its arrays are empty or differ in length");
  }

  const bool exact = format != "csr" || file.has("shape");
  const Indices shape = exact ? file.numbers<std::uint32_t>("shape")
                              : Indices{to_u32(starts.size() - 1), std::ranges::max(pixels) + 1};
  if (shape.size() != 2 || std::ranges::max(rows) >= shape[0] || std::ranges::max(pixels) >= shape[1])
    throw InputError("it has entries outside its shape");
  if (shape[0] > most_bins)
    throw InputError("it has {} rows, past the limit of {} bins", shape[0], most_bins);
  const auto axis = [&](const char* name) {
    return file.has(name) ? file.numbers<double>(name) : std::vector<double>();
  };
  std::vector<double> radial = axis("radial"), azimuthal = axis("azimuthal");
  if ((file.has("radial") || file.has("azimuthal")) &&
      radial.size() * std::max<std::size_t>(1, azimuthal.size()) != shape[0])
    throw InputError("its axes do not go with its {} rows", shape[0]);
  if (!azimuthal.empty() && is_radial_major(file, !exact)) {
    for (std::uint32_t& row : rows)
      row = to_u32(row % azimuthal.size() * radial.size() + row / azimuthal.size());
  }
  GivenMatrix given{gathered(shape[0], rows, pixels, weights), shape[1], exact};
  Matrix& matrix = given.matrix;
  matrix.radial = std::move(radial);
  matrix.azimuthal = std::move(azimuthal);
  given.checksum = Hash()
                       .add(matrix.offsets)
                       .add(matrix.pixels)
                       .add(matrix.weights)
                       .add(matrix.radial)
                       .add(matrix.azimuthal)
                       .value();
  return given;
}

}  // namespace

GivenMatrix read_matrix(const std::filesystem::path& path, std::size_t most_entries) {
  try {
    return matrix_in(Npz(path, most_entries));
  } catch (const InputError& error) {
    throw InputError("cannot use the matrix {}: {}", path.string(), error.what());
  }
}

std::vector<std::uint32_t> labels_of(const Image& image, std::uint32_t most, std::string_view origin) {
  Indices labels(image.values.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    const float value = image.values[i];
    if (!(value > 0)) continue;
    if (value != std::floor(value) || value > static_cast<float>(most)) {
      throw InputError("{} holds {}; labels are whole numbers up to {}", origin, value, most);
    }
    labels[i] = static_cast<std::uint32_t>(value);
  }
  if (std::ranges::max(labels) == 0) throw InputError("{} has no label above 0", origin);
  return labels;
}

Matrix matrix_of_labels(const std::vector<std::uint32_t>& labels) {
  Matrix matrix{.offsets = Indices(std::ranges::max(labels) + 1)};
  for (const std::uint32_t label : labels) matrix.offsets[label] += label > 0 ? 1 : 0;
  std::partial_sum(matrix.offsets.begin(), matrix.offsets.end(), matrix.offsets.begin());
  matrix.pixels.resize(matrix.offsets.back());
  matrix.weights.assign(matrix.pixels.size(), 1);
  Indices next = matrix.offsets;
  for (std::uint32_t pixel = 0; pixel < labels.size(); ++pixel) {
    if (labels[pixel] > 0) matrix.pixels[next[labels[pixel] - 1]++] = pixel;
  }
  matrix.radial.resize(matrix.bins());
  std::iota(matrix.radial.begin(), matrix.radial.end(), 1);
  return matrix;
}

}  // namespace scatterd
