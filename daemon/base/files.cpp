#include "daemon/base/files.hpp"

#include <unicode/ucsdet.h>
#include <unicode/unistr.h>

#include <cerrno>
#include <cstdio>
#include <memory>

#include "daemon/base/draft_file.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::string_view windows_1252 = "windows-1252";

/// The Unicode form that ICU finds in `bytes`, or else Windows-1252, which covers ASCII too. ICU's guesses
/// among the 8-bit code pages are not used: they rest on the statistics of prose, and fail on short technical
/// files.
std::string_view charset_of(std::string_view bytes) {
  constexpr int least_confidence = 30;  // any bytes get 10 as UTF-16, and UTF-8 with errors gets 25
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), bytes.data(), static_cast<std::int32_t>(bytes.size()), &status);
  std::int32_t count = 0;
  const UCharsetMatch** matches = ucsdet_detectAll(detector.getAlias(), &count, &status);
  for (const UCharsetMatch* match : std::span(matches, count)) {
    const std::string_view name = ucsdet_getName(match, &status);
    if (name.starts_with("UTF-") && ucsdet_getConfidence(match, &status) >= least_confidence) return name;
  }
  return windows_1252;
}

void write_draft(const DraftFile& draft, const std::filesystem::path& name, Bytes content) {
  std::FILE* file = std::fopen(draft.path().c_str(), "wbx");
  const bool written =
      file != nullptr && std::fwrite(content.data(), 1, content.size(), file) == content.size();
  if (file == nullptr || std::fclose(file) != 0 || !written)
    throw InputError("cannot write {}: {}", name.string(), std::generic_category().message(errno));
}

}  // namespace

std::vector<std::uint8_t> read_file(const std::filesystem::path& path, std::size_t limit) {
  const auto failure = [&] {
    return InputError("cannot read {}: {}", path.string(), std::generic_category().message(errno));
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  if (!file) throw failure();
  std::error_code no_size;
  std::size_t size = std::filesystem::file_size(path, no_size);
  if (no_size) size = 0;  // a pipe, say
  std::vector<std::uint8_t> content;
  std::size_t filled = 0;
  while (filled == content.size()) {
    if (std::max(size, filled) > limit) {
      throw InputError("{} is larger than the limit of {} bytes", path.string(), limit);
    }
    content.resize(std::min(limit, std::max(size, 2 * filled + 4096)) + 1);
    filled += std::fread(content.data() + filled, 1, content.size() - filled, file.get());
  }
  if (std::ferror(file.get()) != 0) throw failure();
  content.resize(filled);
  return content;
}

std::string read_text_file(const std::filesystem::path& path) {
  return clean_text(std::string(text_of(read_file(path, max_text_bytes))), path.string());
}

std::string clean_text(const std::string& stored, std::string_view name) {
  const std::string_view charset = charset_of(stored);
  std::string text;
  icu::UnicodeString(stored.data(), static_cast<std::int32_t>(stored.size()), charset.data())
      .toUTF8String(text);
  // No text has a null character, or one of the five bytes that Windows-1252 leaves undefined.
  if (text.find('\0') != std::string::npos ||
      (charset == windows_1252 && stored.find_first_of("\x81\x8D\x8F\x90\x9D") != std::string::npos)) {
    throw InputError("{} is not a text file", name);
  }

  std::string_view rest = text;
  while (rest.starts_with("\xEF\xBB\xBF")) rest.remove_prefix(3);
  std::string clean;
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest.substr(i, 2) != "\r\n") clean += rest[i] == '\r' ? '\n' : rest[i];
  }
  return clean;
}

void make_folder_for(const std::filesystem::path& file) {
  if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
}

void check_is_free(const std::filesystem::path& path) {
  if (std::filesystem::exists(path)) throw InputError("{} exists; choose another name", path.string());
}

void replace_file(const std::filesystem::path& path, Bytes content) {
  namespace fs = std::filesystem;
  const fs::path file = fs::canonical(path);
  const DraftFile draft(file);
  write_draft(draft, file, content);
  fs::permissions(draft.path(), fs::status(file).permissions());
  fs::copy_file(file, file.native() + ".previous", fs::copy_options::overwrite_existing);
  draft.replace();
}

void write_new_file(const std::filesystem::path& path, Bytes content) {
  const DraftFile draft(path);
  write_draft(draft, path, content);
  draft.publish();
}

void write_file(const std::filesystem::path& path, Bytes content) {
  const DraftFile draft(std::filesystem::weakly_canonical(path));
  write_draft(draft, path, content);
  draft.replace();
}

}  // namespace scatterd
