#include "daemon/base/files.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <optional>

#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

std::optional<std::string> to_utf8(std::string text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return std::nullopt;
  std::string result(3 * text.size(), '\0');
  char* in = text.data();
  char* out = result.data();
  std::size_t in_left = text.size();
  std::size_t out_left = result.size();
  const bool converted = iconv(converter, &in, &in_left, &out, &out_left) != static_cast<std::size_t>(-1);
  iconv_close(converter);
  if (!converted) return std::nullopt;
  result.resize(result.size() - out_left);
  return result;
}

/// Without a BOM, UTF-16 shows in the zero byte of the first character, which is ASCII in our formats.
const char* encoding_of(std::string_view text) {
  using namespace std::string_view_literals;
  if (text.starts_with("\xFF\xFE\0\0"sv) || text.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) return "UTF-16";
  if (text.size() >= 2 && text[1] == 0) return "UTF-16LE";
  if (text.size() >= 2 && text[0] == 0) return "UTF-16BE";
  return "UTF-8";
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
  const std::string_view encoding = encoding_of(stored);
  std::optional<std::string> text = to_utf8(stored, encoding.data());
  if (!text && encoding == "UTF-8") text = to_utf8(stored, "WINDOWS-1252");
  if (!text || text->find('\0') != std::string::npos) throw InputError("{} is not a text file", name);

  std::string_view rest = *text;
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
  const fs::path file = fs::canonical(path), next = file.native() + ".next";
  fs::remove(next);
  write_new_file(next, content);
  fs::permissions(next, fs::status(file).permissions());
  fs::copy_file(file, file.native() + ".previous", fs::copy_options::overwrite_existing);
  fs::rename(next, file);
}

void write_new_file(const std::filesystem::path& path, Bytes content) {
  make_folder_for(path);
  std::FILE* file = std::fopen(path.c_str(), "wbx");
  const bool written =
      file != nullptr && std::fwrite(content.data(), 1, content.size(), file) == content.size();
  if (file == nullptr || std::fclose(file) != 0 || !written) {
    throw InputError("cannot write {}: {}", path.string(), std::generic_category().message(errno));
  }
}

}  // namespace scatterd
