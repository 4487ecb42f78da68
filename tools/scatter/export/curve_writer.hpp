#pragma once

#include "tools/scatter/export/background.hpp"
#include "tools/scatter/export/curves.hpp"

namespace scatterd {

/// Takes chosen patterns through the background and the sectors into the files of each format. It keeps no
/// handle of the result file, so that it can serve each new view of a growing one.
class CurveWriter {
 public:
  /// Throws InputError if the stored curves do not allow what is asked for.
  CurveWriter(const StoredCurves& stored, const CurveExport& options, const Pooling& pooling,
              std::string stem);

  /// Throws InputError if a name is taken, or if the curves are too many for one file.
  void check_room(const StoredCurves& stored, const CurveChoice& choice) const;

  void write(StoredCurves& stored, const ChosenCurve& chosen);

  /// Writes the files that have all the curves, and the table of the averages' values.
  void finish() const;

  /// Gives the path of the CSV file with the values of the frames or averages, if one is due.
  std::optional<std::filesystem::path> value_table_path() const;

  /// Gives lines that say how many sectors there are, what was subtracted, and the unit of x.
  std::string summary() const;

 private:
  struct Output {
    CurveFormat format;
    std::filesystem::path folder;
    CurveAxis axis;
  };

  struct Sector {
    std::size_t index;
    std::string label, note;
  };

  void choose_sectors(const StoredCurves& stored);
  void add_output(const StoredCurves& stored, CurveFormat format, const std::string& folder);
  std::filesystem::path path_for(const Output& output, const std::string& label) const;
  void put(LabelledCurve one);

  const CurveExport& options_;
  Pooling pooling_;
  std::string stem_;
  CurveHeading heading_;
  std::vector<Output> outputs_;
  std::vector<Sector> sectors_;  ///< A curve that is no cake is one sector without a label.
  std::optional<Background> background_;
  std::vector<LabelledCurve> together_;
  std::vector<std::string> average_table_;
  std::uint64_t written_ = 0, empty_ = 0;
  bool writes_values_ = false, told_of_temperature_ = false;
};

}  // namespace scatterd
