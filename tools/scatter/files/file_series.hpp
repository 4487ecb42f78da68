#pragma once

#include "daemon/formats/open_stacks.hpp"
#include "tools/scatter/files/names.hpp"

namespace scatterd {

/// A frame of a file. `frame.data` is empty: the bytes are in `data`, often still on the disk. A frame that
/// cannot be read has `frame.error` and no data.
struct FileFrame {
  Frame frame;
  Extent data;

  /// EventBitmap the frame as corrupt, naming its source.
  void fail(std::string_view reason);
};

struct FileSeriesOptions {
  std::string channel;       ///< Of 4-D HDF5 stacks; empty for the first.
  bool consecutive = false;  ///< Count ids up, even in a numbered sequence.
  /// Not frames, though a folder or a pattern may hold them: a mask, the output.
  std::vector<std::filesystem::path> left_out;
};

/// Files as one series. In a numbered sequence whose files hold equally many frames, ids follow the files'
/// numbers, so that an absent file leaves missing rows; otherwise they count up. Any thread may read.
class FileSeries {
 public:
  /// Takes what `list_files` takes, and opens each file once to count its frames. Throws InputError if no
  /// file can be opened.
  FileSeries(const std::vector<std::string>& arguments, const FileSeriesOptions& options);

  /// The frames to ask for; absent files have none.
  std::uint64_t size() const { return files_.back().first + files_.back().rows; }

  /// The highest id plus one.
  std::uint64_t length() const { return files_.back().first_id + files_.back().rows; }

  /// Ids rise with `index`. Gives nothing for a frame that a stack has room for but does not hold.
  std::optional<FileFrame> frame(std::uint64_t index) const;

  /// Whether frames come from this file.
  bool reads(const std::filesystem::path& path) const;

  /// Has the series' length, and what its first file says of the detector. An empty `series` takes the name
  /// from the files. Throws InputError if that file's pixel mask cannot be read.
  StartMessage start_message(const std::string& series) const;

 private:
  struct File {
    std::string location;
    bool named = true;
    std::string error;  ///< Why it cannot be opened, if so.
    bool without_images = false;
    bool count_known = false;  ///< It opens, and does not break off.
    std::uint64_t images = 1;
    std::vector<std::filesystem::path> linked;
    std::uint64_t rows = 1;  ///< Differs from `images` only if the count is not known.
    std::uint64_t first = 0, first_id = 0;
  };

  void examine(File& file) const;
  void drop_other_files(const std::vector<std::filesystem::path>& left_out);
  bool follow_numbers();

  std::string channel_;
  std::vector<File> files_;
  mutable OpenStacks open_{4};
};

}  // namespace scatterd
