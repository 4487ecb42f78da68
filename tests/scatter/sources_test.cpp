#include <atomic>
#include <catch2/catch.hpp>
#include <thread>
#include <zmq.hpp>

#include "tests/support/scratch.hpp"
#include "tools/scatter/files/names.hpp"
#include "tools/scatter/progress.hpp"
#include "tools/scatter/replay/sender.hpp"

namespace scatterd {
namespace {

TEST_CASE("natural order is a strict order in which digits count as numbers") {
  const std::vector<std::string> names{"",    "1",  "a",   "a-1",   "a01",    "a1",
                                       "a1b", "a2", "a10", "a10_9", "a10_10", "a99999999999999999999999",
                                       "a_",  "b0"};
  for (std::size_t i = 0; i < names.size(); ++i) {
    for (std::size_t j = 0; j < names.size(); ++j) {
      CAPTURE(names[i], names[j]);
      CHECK(naturally_before(names[i], names[j]) == (i < j));
    }
  }
}

TEST_CASE("what is one numbered sequence") {
  using Numbers = std::vector<std::uint64_t>;
  CHECK(sequence_numbers({"r2/a3_0019.h5::/d1", "r2/a3_0119.h5::/d1"}) == Numbers{19, 119});
  CHECK(sequence_numbers({"a.9", "a.10", "a.19"}) == Numbers{9, 10, 19});
  CHECK(!sequence_numbers({"r1/a.cbf", "r3/a.cbf"}));
  CHECK(!sequence_numbers({"a.h5::/scan1", "a.h5::/scan3"}));
  CHECK(!sequence_numbers({"a_1_1.cbf", "a_2_3.cbf"}));
  CHECK(!sequence_numbers({"a_01.cbf", "a_1.cbf", "a_2.cbf"}));
  CHECK(!sequence_numbers({"a_1.cbf", "a_2.tif", "a_3.cbf"}));
  CHECK(!sequence_numbers({"a", "a1"}));
}

TEST_CASE("series are named after their files") {
  CHECK(series_name_for("/d/lab6_0.5s_00012.edf.gz") == "lab6_0.5s");
  CHECK(series_name_for("scan_7_master.h5") == "scan_7");
  CHECK(series_name_for("/d/run5/0001.CBF") == "run5");
}

TEST_CASE("a long list of missing rows is cut") {
  Progress progress("read", 100);
  CHECK(progress.missing_rows(1) == "0");
  for (std::uint64_t id = 0; id < 100; id += 2) progress.add({.id = id}, 0);
  CHECK(progress.missing_rows(1).empty());
  CHECK_THAT(progress.missing_rows(100), Catch::StartsWith("1, 3, 5") && Catch::EndsWith("39 and more"));
}

TEST_CASE("the sender holds frames without copying them, and no more than its queue's bytes") {
  constexpr std::size_t frame_bytes = 1 << 20;
  constexpr int frames = 64;
  const test::Scratch folder;
  const std::string address = "ipc://" + (folder.path() / "socket").string();
  zmq::context_t context;
  zmq::socket_t receiver(context, zmq::socket_type::pull);
  receiver.set(zmq::sockopt::rcvhwm, 1);
  receiver.set(zmq::sockopt::rcvtimeo, 60'000);
  receiver.bind(address);

  std::atomic<long> most_held = 0;
  std::jthread sending([&] {
    const auto pixels = std::make_shared<std::vector<std::uint8_t>>(frame_bytes, 7);
    Sender sender({.links = {{address}}, .queue_bytes = 4 * frame_bytes});
    for (std::uint64_t id = 0; id < frames; ++id) {
      sender.send(FramesMessage{"s", {{id, {{1024, 1024}, Dtype::uint8}, *pixels}}}, pixels);
      most_held = std::max(most_held.load(), pixels.use_count() - 1);
    }
    sender.finish();
  });
  while (most_held < 4) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  int whole = 0;
  zmq::message_t part;
  while (whole < frames && receiver.recv(part)) whole += part.size() == frame_bytes ? 1 : 0;
  CHECK(whole == frames);
  CHECK(most_held <= 5);
}

}  // namespace
}  // namespace scatterd
