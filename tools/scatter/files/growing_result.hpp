#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "daemon/base/descriptor.hpp"
#include "daemon/formats/hdf5/handle.hpp"
#include "scatterd/series.hpp"

namespace scatterd {

/// Follows a result file that a daemon is writing, and gives each row once, when it is done.
///
///     GrowingResult growing(path);
///     while (const auto news = growing.next()) read(news->file, news->rows);
///     growing.check_writer();
///
/// It opens the file anew for each look. HDF5 would answer from its cache if any handle of that file were
/// still open, so close them all before each call of `next`.
class GrowingResult {
 public:
  struct News {
    h5::Handle file;                  ///< All the data of the done rows can be read from this.
    std::vector<FrameState> states;   ///< This is the whole ledger. The file's own may be further by now.
    std::vector<std::uint64_t> rows;  ///< These rows are newly done. They are in rising order.
  };

  /// The file need not exist yet, and may be closed already.
  explicit GrowingResult(std::filesystem::path path) : path_(std::move(path)) {}

  /// Waits until rows are newly done, or the writing has ended. The last news, which tells of the end, may
  /// have no rows. It gives nothing after that, or once the process is `interrupted`. Throws InputError for a
  /// file that is no result, is a stack, or is removed.
  std::optional<News> next();

  /// Whether no more rows will come, because the series has closed or its writer has died.
  bool has_ended() const { return stage_ != Stage::growing; }

  /// Throws InputError if the writer has died without closing the series.
  void check_writer() const;

  /// The daemon may give the file another name when it closes it.
  const std::filesystem::path& path() const { return path_; }

 private:
  enum class Stage : std::uint8_t { growing, closed, abandoned };

  bool find_file();
  bool has_writer() const;
  std::vector<FrameState> read_ledger(Stage& stage);
  std::optional<News> look();

  std::filesystem::path path_;
  /// The file is kept open, without a lock, so that it is found under a new name.
  Descriptor kept_;
  std::string start_time_;
  std::vector<bool> given_;
  Stage stage_ = Stage::growing;
  int failures_ = 0;
  bool told_of_absence_ = false;
};

}  // namespace scatterd
