// CURVE keys, in the text files that CZMQ and pyzmq write and read too.
#pragma once

#include <filesystem>
#include <string>

namespace scatterd {

/// Keys as 40 characters of Z85.
struct Certificate {
  std::string public_key;
  std::string secret_key;  ///< Empty in the file that is handed to others.
};

/// These throw InputError, which never shows a key.
Certificate parse_certificate(std::string_view text);
Certificate read_certificate(const std::filesystem::path& path);
Certificate read_secret_certificate(const std::filesystem::path& path);

std::string text_of(const Certificate& certificate);

}  // namespace scatterd
