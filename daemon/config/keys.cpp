#include "daemon/config/keys.hpp"

#include <fmt/format.h>
#include <unistd.h>
#include <zmq.h>

#include <algorithm>
#include <array>

#include "daemon/base/files.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {

namespace fs = std::filesystem;

std::optional<ServerKeys> read_server_keys(const AccessConfig& config) {
  if (config.secret_key.empty()) return std::nullopt;
  ServerKeys keys{read_secret_certificate(config.secret_key)};
  for (const fs::path& path : config.allowed) {
    if (!fs::is_directory(path)) {
      keys.allowed.insert(read_certificate(path).public_key);
      continue;
    }
    for (const fs::path& file : fs::directory_iterator(path)) {
      if (lowercase(file.extension().string()) == ".key")
        keys.allowed.insert(read_certificate(file).public_key);
    }
  }
  if (keys.allowed.empty()) throw InputError("access.allowed holds no key, so nobody could connect");
  return keys;
}

std::string read_token(const AccessConfig& config) {
  if (config.token_file.empty()) return "";
  constexpr std::size_t shortest = 16, longest = 1024;
  const std::string text = read_text_file(config.token_file);
  const std::string_view token = trimmed(text);
  if (token.size() < shortest || token.size() > longest ||
      !std::ranges::all_of(token, [](char letter) { return letter > ' ' && letter < 0x7F; })) {
    throw InputError("{} must hold one word of {} to {} ASCII characters; scatter keygen --token makes one",
                     config.token_file.string(), shortest, longest);
  }
  return std::string(token);
}

bool is_same_secret(std::string_view secret, std::string_view given) {
  std::size_t difference = secret.size() ^ given.size();
  for (std::size_t i = 0; i < std::min(secret.size(), given.size()); ++i)
    difference |= static_cast<unsigned char>(secret[i] ^ given[i]);
  return difference == 0;
}

Certificate new_certificate() {
  std::array<char, 41> public_key{}, secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0)
    throw InputError("this system's ZeroMQ was built without CURVE");
  return {public_key.data(), secret_key.data()};
}

std::string new_token() {
  std::array<std::uint8_t, 32> bytes{};
  if (getentropy(bytes.data(), bytes.size()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot get random bytes");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace scatterd
