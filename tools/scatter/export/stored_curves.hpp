#pragma once

#include <filesystem>
#include <map>

#include "daemon/outputs/nexus/layout.hpp"
#include "scatterd/binning.hpp"
#include "tools/scatter/export/row_reader.hpp"

namespace scatterd {

/// A pattern. That of a cake has its sectors one after the other.
struct Curve {
  /// An empty bin is NaN. Without an error model, `sigma` is empty.
  std::vector<double> intensity, sigma;

  bool is_empty() const;
};

using NamedValues = std::vector<std::pair<std::string, double>>;

/// What the rows of an integration's arrays are.
enum class CurveRows : std::uint8_t { frames, group_averages, series_average };

/// Gives the integration that is meant: the `wanted` one, or if that is empty the file's only one. It looks
/// among the cakes or among the curves, and throws InputError, which lists them.
std::string choose_integration(hid_t file, const std::filesystem::path& path, const std::string& wanted,
                               CurveRows rows, bool cakes);

/// Reads one integration's patterns from a result file, which may be a stack, or still open for writing. It
/// needs h5::lock() held for all its life. Every function throws InputError or h5::Error.
class StoredCurves {
 public:
  /// With `subtracted`, it reads the patterns from which the daemon took a background.
  StoredCurves(hid_t file, std::string integration, CurveRows rows, bool subtracted = false);

  static bool exist(hid_t file, const std::string& integration, CurveRows rows);

  hid_t file() const { return file_; }
  const std::string& name() const { return name_; }
  /// These are the sizes of the ledger: the frames, and before them the lines if the file is a stack.
  const std::vector<std::uint64_t>& grid() const { return grid_; }
  bool is_stack() const { return grid_.size() == 2; }
  std::uint64_t rows() const;

  const std::string& unit() const { return unit_; }
  const std::vector<double>& radial() const { return radial_; }
  /// Gives the second axis of a cake or a map. It is empty for a curve.
  const std::vector<double>& azimuths() const { return azimuths_; }
  /// Says what the file has of the second axis and of the sample's angles, in a binning with nothing else.
  const Binning& fibre() const { return fibre_; }
  std::optional<double> angstroms() const;
  bool has_errors() const { return arrays_.contains("I_errors"); }
  const std::string& intensity_units() const { return intensity_units_; }

  FrameState state(std::uint64_t line, std::uint64_t frame);

  /// Gives how many frames are in a stored average.
  std::uint64_t frames_in(std::uint64_t row) const { return frames_in_.at(row); }

  /// Gives nothing for a frame that is not done, has no intensities, or was left out by `write.every`, and
  /// for an average of no frames.
  std::optional<Curve> curve(std::uint64_t line, std::uint64_t row);

  /// Pools the frames, given as lines and ids, as if they were one exposure. Each must have a curve.
  Curve pooled(std::span<const std::pair<std::uint64_t, std::uint64_t>> frames);

  /// Gives the values of a frame, or those that were fitted to an average.
  NamedValues values(std::uint64_t line, std::uint64_t row);
  std::vector<std::string> value_names() const;

 private:
  std::span<const long double> row(const std::string& array, std::uint64_t line, std::uint64_t row);

  hid_t file_;
  std::string name_, unit_, intensity_units_;
  Binning fibre_;
  CurveRows rows_;
  std::vector<std::uint64_t> grid_, frames_in_;
  RowReader states_;
  std::vector<double> radial_, azimuths_;
  std::map<std::string, RowReader> arrays_, values_;
};

}  // namespace scatterd
