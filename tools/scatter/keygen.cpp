#include <sys/stat.h>

#include "daemon/base/files.hpp"
#include "daemon/config/keys.hpp"
#include "scatterd/errors.hpp"
#include "tools/scatter/command.hpp"

namespace scatterd {
namespace {

struct KeygenArguments {
  std::string name;
  bool token = false;
};

void write_secret(const std::string& path, const std::string& text) {
  make_folder_for(path);
  const mode_t before = umask(0077);
  write_new_file(path, bytes_of(text));
  umask(before);
  fmt::print("wrote {}, which only you can read\n", path);
}

int run(const KeygenArguments& given) {
  if (given.token) {
    write_secret(given.name, new_token() + '\n');
    return 0;
  }
  const std::string public_file = given.name + ".key";
  check_is_free(public_file);
  const Certificate certificate = new_certificate();
  write_secret(given.name + ".key_secret", text_of(certificate));
  write_new_file(public_file, bytes_of(text_of(Certificate{certificate.public_key})));
  fmt::print("wrote {}, for your peers\n", public_file);
  return 0;
}

Command make() {
  const auto given = std::make_shared<KeygenArguments>();
  return {{{"NAME", &given->name, "Writes NAME.key and NAME.key_secret, and replaces neither", true},
           {"--token", &given->token, "Write a token for HTTP into the file NAME instead"}},
          [given] { return run(*given); }};
}

const Subcommand registered("keygen", "Make a CURVE key pair, or a token for HTTP", make);

}  // namespace
}  // namespace scatterd
