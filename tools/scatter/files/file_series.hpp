#pragma once

#include "daemon/formats/open_stacks.hpp"
#include "tools/scatter/files/file_values.hpp"
#include "tools/scatter/files/names.hpp"

namespace scatterd {

/// A frame of a file. `frame.data` is empty: the bytes are in `data`, often still on the disk. A frame that
/// cannot be read has `frame.error` and no data.
struct FileFrame {
  Frame frame;
  Extent data;

  /// Marks the frame as corrupt, naming its source.
  void fail(std::string_view reason);
};

struct FileSeriesOptions {
  std::string channel;       ///< The channel to take from 4-D HDF5 stacks; empty for the first.
  bool consecutive = false;  ///< Count ids up, even in a numbered sequence.
  /// Files to skip if a folder or a pattern holds them, such as a mask or the output.
  std::vector<std::filesystem::path> left_out;
  std::vector<std::string> values;         ///< The names that come first in Frame::values.
  std::vector<std::string> value_sources;  ///< The arguments of `--value`.
};

/// Reads files as one series. In a numbered sequence whose files hold equally many frames, ids follow the
/// files' numbers, so that an absent file leaves missing rows; otherwise they count up. Any thread may read.
class FileSeries {
 public:
  /// Takes what `list_files` takes, and opens each file once to count its frames. Throws InputError if no
  /// file can be opened.
  FileSeries(const std::vector<std::string>& arguments, const FileSeriesOptions& options);

  /// Returns the number of indices for `frame`. Absent files take none.
  std::uint64_t size() const { return files_.back().first + files_.back().rows; }

  /// Returns the highest id plus one.
  std::uint64_t length() const { return files_.back().first_id + files_.back().rows; }

  /// Ids rise with `index`. Returns nothing for a frame that a stack has room for but does not hold.
  std::optional<FileFrame> frame(std::uint64_t index) const;

  const FileValues& values() const { return values_; }

  /// Returns a frame of the shape and type that most of the first few have, if any of those can be read.
  std::optional<FileFrame> usual_frame() const;

  /// Returns whether frames come from this file.
  bool reads(const std::filesystem::path& path) const;

  /// Returns the result files whose stored events are read as frames.
  std::vector<std::string> event_files() const;

  /// The start has the series' length, what the files say of the detector, and a result file's `meta`. An
  /// empty `series` takes the name from the files. Throws InputError if a file's pixel mask cannot be read.
  StartMessage start_message(const std::string& series) const;

 private:
  struct SeriesFile {
    std::string location;
    bool named = true;
    std::string error;  ///< Why it cannot be opened; empty if it can.
    bool is_hdf5 = false, is_result = false;
    bool is_events = false;  ///< It is a result file, whose events are the frames.
    bool without_images = false;
    bool count_known = false;  ///< It opens, and does not break off.
    std::uint64_t images = 1;
    std::vector<std::filesystem::path> linked;
    std::uint64_t rows = 1;                 ///< Differs from `images` only if the count is not known.
    std::uint64_t first = 0, first_id = 0;  ///< The index and the id of its first frame.
  };

  std::unique_ptr<Stack> open(const SeriesFile& file) const;
  void examine(SeriesFile& file) const;
  void drop_other_files(const std::vector<std::filesystem::path>& left_out);
  bool follow_numbers();
  std::optional<FileFrame> read_frame(std::uint64_t index, bool needs_values) const;

  std::string channel_;
  FileValues values_;
  std::vector<SeriesFile> files_;
  mutable OpenStacks open_{4};
};

}  // namespace scatterd
