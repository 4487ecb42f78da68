#include "daemon/config/certificate.hpp"

#include <zmq.h>

#include <algorithm>
#include <array>

#include "daemon/base/files.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

constexpr std::size_t key_letters = 40;

std::string checked_key(std::string_view text, std::string_view name) {
  if (text.size() == key_letters + 2 && text.front() == text.back() && text.find_first_of("\"'") == 0)
    text = text.substr(1, key_letters);
  std::string key(text);
  std::array<std::uint8_t, 32> bytes{};
  const bool printable = std::ranges::all_of(key, [](char letter) { return letter > ' ' && letter < 0x7F; });
  if (key.size() != key_letters || !printable || zmq_z85_decode(bytes.data(), key.c_str()) == nullptr)
    throw InputError("its {} is not {} characters of Z85", name, key_letters);
  return key;
}

}  // namespace

Certificate parse_certificate(std::string_view text) {
  Certificate certificate;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const std::size_t equals = line.find('=');
    const std::string name = lowercase(trimmed(line.substr(0, equals)));
    if (equals == std::string_view::npos || (name != "public-key" && name != "secret-key")) continue;
    std::string& key = name == "public-key" ? certificate.public_key : certificate.secret_key;
    if (!key.empty()) throw InputError("it has more than one {}", name);
    key = checked_key(trimmed(line.substr(equals + 1)), name);
  }
  if (certificate.public_key.empty())
    throw InputError("it has no public-key; scatter keygen makes such files");
  std::array<char, key_letters + 1> derived{};
  if (!certificate.secret_key.empty() &&
      (zmq_curve_public(derived.data(), certificate.secret_key.c_str()) != 0 ||
       certificate.public_key != derived.data())) {
    throw InputError("its public-key is not that of its secret-key");
  }
  return certificate;
}

Certificate read_certificate(const std::filesystem::path& path) {
  const std::string text = read_text_file(path);
  try {
    return parse_certificate(text);
  } catch (const InputError& error) {
    throw InputError("the key file {}: {}", path.string(), error.what());
  }
}

Certificate read_secret_certificate(const std::filesystem::path& path) {
  Certificate certificate = read_certificate(path);
  if (certificate.secret_key.empty())
    throw InputError("the key file {} has no secret-key; give the .key_secret file", path.string());
  return certificate;
}

std::string text_of(const Certificate& certificate) {
  const bool secret = !certificate.secret_key.empty();
  return fmt::format("# A ZeroMQ CURVE key. {}\nmetadata\ncurve\n    public-key = \"{}\"\n{}",
                     secret ? "Keep this file to yourself." : "Hand this file to your peers.",
                     certificate.public_key,
                     secret ? fmt::format("    secret-key = \"{}\"\n", certificate.secret_key) : "");
}

}  // namespace scatterd
