// Runs a frame through an engine, and prints some of its columns and values. rows.npy labels its two rows.
#include <scatterd/engine.hpp>

class Printer : public scatterd::ResultSink {
  void opened(const std::shared_ptr<const scatterd::Series>& /*series*/) override {}
  void closed(const std::shared_ptr<const scatterd::Series>& /*series*/,
              const scatterd::SeriesEnd& /*end*/) override {}

  void reduced(const scatterd::SeriesResults& results) override {
    const std::size_t row = results.frames.at(0).row;
    for (const std::uint32_t count : results.column("events", "counts").cell<std::uint32_t>(row))
      fmt::print("{} ", count);
    for (const float sum : results.column("rows", "sum_signal").cell<float>(row)) fmt::print("{} ", sum);
    fmt::print("{} {}\n", results.values("angle").at(0), results.values("total").at(0));
  }
};

int main() try {
  using namespace scatterd;
  const Config config =
      parse_config(R"({"events": {"threshold": 2}, "values": ["angle"], "scalars": [{"name": "total"}],
                                         "integrations": [{"name": "rows", "regions": "rows.npy"}]})",
                   ".");
  const std::vector<std::int32_t> pixels{0, 5, 1, 0, 0, 7};
  const Frame frame{
      .format = {{2, 3}, Dtype::int32, Encoding::raw}, .data = bytes_of(std::span(pixels)), .values = {30}};
  Engine engine(config, std::make_unique<Printer>());
  engine.submit(FramesMessage{"scan", {frame}});
  engine.finish();
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
