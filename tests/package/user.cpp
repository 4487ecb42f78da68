// Prints the events of one frame.
#include <daemon/engine/engine.hpp>
#include <daemon/reducer/reducer.hpp>
#include <daemon/results/product.hpp>
#include <proto/error.hpp>

int main() try {
  using namespace scatterd;
  Reducer reducer(parse_config(R"({"events": {"threshold": 2}})", "."));
  const std::vector<std::int32_t> pixels{0, 5, 1, 0, 0, 7};
  const Frame frame{.format = {{2, 3}, Dtype::int32, Encoding::raw}, .data = bytes_of(std::span(pixels))};
  const Reduced reduced = reducer.reduce({&frame, 1});
  const Reduced::Array& counts = reduced.arrays.at("events/counts");
  for (std::uint64_t i = 0; i < counts.shape[0]; ++i)
    fmt::print("{}\n", static_cast<std::uint32_t*>(counts.host)[i]);
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
