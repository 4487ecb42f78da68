#pragma once

#include <map>

#include "daemon/formats/hdf5/access.hpp"
#include "daemon/formats/stored.hpp"
#include "daemon/outputs/live/array_source.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

/// One look at a result file, which may be growing, and whose writer may be in this process. It shows the
/// file as it was at about the time of opening, so it should be short-lived, and only one may be open for a
/// file. It takes h5::lock() itself, for about a millisecond at a time.
class ResultReader final : public ArraySource {
 public:
  struct Array {
    h5in::Sizes sizes;
    std::string units, long_name;
  };

  /// Throws InputError if the file is no result, and h5::Error if it cannot be opened, as before its first
  /// frame.
  explicit ResultReader(const std::filesystem::path& path);

  /// Gives the datasets of numbers that hold results, by their paths.
  std::map<std::string, Array> arrays() const;
  std::vector<std::string> names_in(const std::string& group) const override;
  h5in::Sizes sizes(const std::string& path) const override;
  /// What lies past the end of the first dimension is NaN, since the file may not have got so far.
  void read_pieces(const std::string& path, std::vector<Stride> strides, const Take& take) const override;
  std::string text(const std::string& path) const;
  std::vector<std::string> texts(const std::string& path) const;
  std::optional<double> number(const std::string& path) const;

  /// Gives the length of the ledger, which is 0 in a file that has none.
  std::uint64_t rows() const { return rows_; }
  /// Gives the last done row whose id is a multiple of `every`.
  std::optional<std::uint64_t> latest_row(std::uint64_t every) const;
  Totals totals() const;

  /// Gives a frame that `write.frames` has stored, if there is one in this row.
  std::optional<StoredFrame> frame(std::uint64_t row) const;

 private:
  void add_arrays(const std::string& group, int depth, std::map<std::string, Array>& arrays) const;

  h5::Handle file_;
  std::uint64_t rows_ = 0;
};

}  // namespace scatterd
