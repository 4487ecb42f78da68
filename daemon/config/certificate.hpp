// CURVE keys, in the text files that CZMQ and pyzmq write and read too.
#pragma once

#include <filesystem>

#include "daemon/base/zeromq/curve_keys.hpp"

namespace scatterd {

/// These three throw InputError, whose text never shows a key. The last requires a secret key.
Certificate parse_certificate(std::string_view text);
Certificate read_certificate(const std::filesystem::path& path);
Certificate read_secret_certificate(const std::filesystem::path& path);

std::string text_of(const Certificate& certificate);

}  // namespace scatterd
