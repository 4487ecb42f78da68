#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "tests/fuzz/target.hpp"

namespace scatterd::fuzz {
namespace {

using Run = void (*)(Bytes);

std::map<std::string, Run>& targets() {
  static std::map<std::string, Run> all;
  return all;
}

/// Without a name it lists the targets and exits.
Run chosen() {
  if (const char* name = std::getenv("SCATTERD_FUZZ_TARGET")) return targets().at(name);
  for (const auto& [name, run] : targets()) fmt::print("{}\n", name);
  std::fflush(stdout);
  std::_Exit(0);
}

}  // namespace

Target::Target(const char* name, Run run) noexcept {
  targets()[name] = run;
}

void require(bool holds) {
  if (!holds) std::abort();
}

std::filesystem::path file_with(Bytes content) {
  static const int file = memfd_create("input", 0);
  require(ftruncate(file, 0) == 0 && pwrite(file, content.data(), content.size(), 0) == std::ssize(content));
  return fmt::format("/proc/self/fd/{}", file);
}

std::vector<std::vector<std::uint8_t>> split(Bytes input, std::string_view separator) {
  std::vector<std::vector<std::uint8_t>> pieces;
  for (std::size_t end = 0; (end = text_of(input).find(separator)) != std::string_view::npos;) {
    pieces.emplace_back(input.data(), input.data() + end);
    input = input.subspan(end + separator.size());
  }
  pieces.emplace_back(input.begin(), input.end());
  return pieces;
}

}  // namespace scatterd::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto run = scatterd::fuzz::chosen();
  scatterd::fuzz::may_refuse([&] { run({data, size}); });
  return 0;
}
