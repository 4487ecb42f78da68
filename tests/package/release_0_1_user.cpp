// Does what sink_user.cpp does, as a program for release 0.1 would. It includes every header of that release.
#include <daemon/base/profile.hpp>
#include <daemon/base/time.hpp>
#include <daemon/config/config.hpp>
#include <daemon/engine/engine.hpp>
#include <daemon/geometry/binning.hpp>
#include <daemon/reducer/reducer.hpp>
#include <daemon/results/patterns.hpp>
#include <daemon/results/product.hpp>
#include <daemon/results/results.hpp>
#include <daemon/results/series.hpp>
#include <daemon/results/status.hpp>
#include <proto/error.hpp>
#include <proto/frame.hpp>
#include <proto/messages.hpp>
#include <proto/published.hpp>

class Printer : public scatterd::Sink {
  void opened(const std::shared_ptr<const scatterd::Series>& /*series*/) override {}
  void closed(const std::shared_ptr<const scatterd::Series>& /*series*/,
              const scatterd::SeriesEnd& /*end*/) override {}

  void product(const std::shared_ptr<const scatterd::Series>& /*series*/,
               const scatterd::Product& /*product*/) override {}

  void deliver(const scatterd::Delivery& delivery) override {
    const scatterd::FrameResult& result = delivery.frames.at(0);
    for (const std::uint32_t count : result.event_counts) fmt::print("{} ", count);
    for (const float sum : delivery.patterns.at(0).array(result.row, 2)) fmt::print("{} ", sum);
    fmt::print("{} {}\n", result.frame.values.at(0), result.frame.values.at(1));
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
