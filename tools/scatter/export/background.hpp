#pragma once

#include "tools/scatter/export/stored_curves.hpp"

namespace scatterd {

/// The pattern of another result file, to be subtracted. It needs h5::lock() held.
class Background {
 public:
  /// Takes the file's average of the series if it has one, and else pools its frames. Its integration is the
  /// one with the name of the sample's, or else its only one. Throws InputError if its bins are not those of
  /// the `sample`.
  Background(const std::filesystem::path& path, double scale, const StoredCurves& sample);

  /// The variances add, and a bin that is empty in either is empty.
  void subtract_from(Curve& curve) const;

  /// Gives a line for headers, which says what is subtracted.
  const std::string& note() const { return note_; }

 private:
  Curve curve_;
  double scale_;
  std::string note_;
};

}  // namespace scatterd
