#include "daemon/service/page/sources.hpp"

#include <stdexcept>

#include "daemon/base/embedded.hpp"

// The plotting library is too large to pass through a C++ literal, so the assembler takes it in. The build
// has compressed it with gzip.
asm(".pushsection .rodata\n"
    "scatterd_plotly_begin: .incbin \"" SCATTERD_PLOTLY_FILE
    "\"\n"
    "scatterd_plotly_end:\n"
    ".popsection");
extern "C" __attribute__((visibility("hidden"))) const char scatterd_plotly_begin[], scatterd_plotly_end[];

namespace scatterd {
namespace {

constexpr const char* script_type = "text/javascript; charset=utf-8";

Reply source(const std::string& name) {
  const char* type = name.ends_with(".js")    ? script_type
                     : name.ends_with(".css") ? "text/css; charset=utf-8"
                                              : "text/html; charset=utf-8";
  try {
    return {200, std::string(embedded("daemon/service/page/" + name)), type};
  } catch (const std::logic_error&) {
    return {404, "the page has no such file\n"};
  }
}

Reply library(const Request& /*request*/) {
  return {200,
          {scatterd_plotly_begin, scatterd_plotly_end},
          script_type,
          {{"Content-Encoding", "gzip"}, {"Cache-Control", "max-age=3600"}}};
}

}  // namespace

std::vector<HttpRoute> source_routes() {
  const auto by_name = [](const Request& request) {
    return source(request.path.substr(std::string_view("/page/").size()));
  };
  return {{"GET", "/", [](const Request&) { return source("index.html"); }},
          {"GET", "/page/plotly.js", library},
          {"GET", "/page/*", by_name}};
}

}  // namespace scatterd
