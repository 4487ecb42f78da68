#pragma once

#include <deque>
#include <map>
#include <mutex>

#include "daemon/formats/stack.hpp"

namespace scatterd {

/// An image of a file, and where it lies in the series.
struct ImagePlace {
  const Stack& stack;
  const std::string& location;
  std::uint64_t index;  ///< Among the file's images.
  bool is_result;       ///< The file is a result file, which has values of its own.
};

/// The times, monitors and values that frames take from files. Any thread may call `fill`.
class FileValues {
 public:
  /// `names` come first in Frame::values. Each of `sources` is NAME=SOURCE, as `--value` takes it. Throws
  /// InputError.
  FileValues(std::vector<std::string> names, const std::vector<std::string>& sources);

  /// Takes on the values that senders gave to the frames of this result file.
  void add_those_of(const std::filesystem::path& result);

  const std::vector<std::string>& names() const { return names_; }  ///< The names of Frame::values.
  bool has_monitor() const { return has_monitor_; }

  /// Sets the frame's values by its id. One that cannot be read gives a warning or, if it `must_succeed`, an
  /// InputError. `length` is that of the series.
  void fill(Frame& frame, const ImagePlace& place, std::uint64_t length, bool must_succeed) const;

 private:
  struct Source {
    std::string name, text;
    bool is_own = false;  ///< It is read only from result files, and may be absent there.
  };
  using Numbers = std::shared_ptr<const std::vector<double>>;

  void add(Source source);
  double read(const Source& source, const ImagePlace& place, std::uint64_t id, std::uint64_t length) const;
  Numbers numbers_at(const std::string& location, std::uint64_t expected, bool may_be_absent) const;

  std::vector<std::string> names_;
  std::vector<Source> sources_;
  bool has_monitor_ = false;
  mutable std::mutex mutex_;
  mutable std::deque<std::pair<std::string, Numbers>> datasets_;  ///< By location, the latest used last.
};

}  // namespace scatterd
