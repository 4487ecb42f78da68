#pragma once

#include <filesystem>
#include <string>

namespace scatterd {

/// A hidden name beside a file that is to be, under which it is written. So that file appears whole or not at
/// all, however the program ends. A draft that is not published is removed, unless the program is killed.
class DraftFile {
 public:
  static constexpr std::string_view prefix = ".scatterd-draft-";

  /// Makes the folder if need be, but not the file.
  explicit DraftFile(std::filesystem::path target);
  DraftFile(const DraftFile&) = delete;
  DraftFile& operator=(const DraftFile&) = delete;
  ~DraftFile();

  const std::filesystem::path& path() const { return path_; }

  /// Gives the draft the target's name. Throws InputError if that is taken.
  void publish() const;
  /// Does the same, in place of any file of that name.
  void replace() const { std::filesystem::rename(path_, target_); }

 private:
  std::filesystem::path target_, path_;
};

/// Gives sixteen random hexadecimal digits.
std::string random_name();

/// Renames a file unless `to` exists; then it returns false. Throws std::system_error.
bool rename_exclusively(const std::filesystem::path& from, const std::filesystem::path& to);

}  // namespace scatterd
