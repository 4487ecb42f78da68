#include "daemon/outputs/zeromq/publisher.hpp"

#include <catch2/catch.hpp>
#include <cmath>
#include <thread>
#include <zmq_addon.hpp>

#include "daemon/base/log.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/published.hpp"
#include "tests/support/port.hpp"
#include "tests/support/results.hpp"
#include "tests/support/scratch.hpp"

namespace scatterd {
namespace {

using Catch::Contains;
using Ids = std::vector<std::uint64_t>;

struct Heard {
  std::string topic, text;
  PublishedHeader header;
  std::vector<zmq::message_t> parts;

  template <class T>
  std::vector<T> array(std::string_view name) const {
    std::vector<Bytes> views;
    for (std::size_t i = 2; i < parts.size(); ++i)
      views.emplace_back(parts[i].data<std::uint8_t>(), parts[i].size());
    const Bytes bytes = published_array(header, views, name).value_or(Bytes());
    std::vector<T> values(bytes.size() / sizeof(T));
    std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(values.data()));
    return values;
  }
};

Heard hear(zmq::socket_t& socket) {
  Heard heard;
  REQUIRE(zmq::recv_multipart(socket, std::back_inserter(heard.parts)));
  heard.topic = heard.parts.at(0).to_string();
  heard.text = heard.parts.at(1).to_string();
  heard.header = read_published_header(heard.text);
  return heard;
}

std::shared_ptr<Series> unwritten(const test::Results& rig, std::string name) {
  auto series = rig.series_named(std::move(name));
  series->file.set({FileStatus::Stage::closed});
  return series;
}

struct Rig : test::Results {
  std::string address = fmt::format("tcp://127.0.0.1:{}", test::free_port());
  Profile profile;
  zmq::context_t context;
  std::unique_ptr<ResultSink> publisher;
  int subscribers = 0;

  using Results::Results;

  void start() {
    config.publish = PublishConfig{address};
    publisher = make_publisher(config, "run-1", profile);
  }

  std::shared_ptr<Series> open(const std::string& name) const {
    auto series = unwritten(*this, name);
    publisher->opened(series);
    return series;
  }

  void probe(const std::string& name) const { publisher->closed(open(name), {}); }

  /// Subscriptions arrive in order, so once a probe on a last one of its own comes back, all are in force.
  zmq::socket_t subscribe(const std::string& topic, int queue = 0) {
    zmq::socket_t socket(context, zmq::socket_type::sub);
    socket.set(zmq::sockopt::linger, 0);
    socket.set(zmq::sockopt::rcvhwm, queue);
    socket.set(zmq::sockopt::rcvtimeo, 5);
    socket.connect(address);
    socket.set(zmq::sockopt::subscribe, topic);
    socket.set(zmq::sockopt::subscribe, "end/");
    std::vector<zmq::message_t> parts;
    do probe("probe");
    while (!zmq::recv_multipart(socket, std::back_inserter(parts)));
    socket.set(zmq::sockopt::rcvtimeo, 60000);
    const std::string last = fmt::format("last probe {}", ++subscribers);
    probe(last);
    for (Heard heard; heard.topic != "end/" || heard.header.series != last;) heard = hear(socket);
    return socket;
  }
};

TEST_CASE("a series is published as the contract says") {
  Rig rig;
  rig.start();
  const auto series = rig.series_named("scan \"1\"\xFF", {R"({"a":[1]})", "", 9});
  series->file.set({FileStatus::Stage::open, "/out/scan.h5"});
  rig.publisher->reduced(rig.done(rig.open("early"), {8}));  // nobody listens yet
  zmq::socket_t socket = rig.subscribe("");

  rig.publisher->opened(series);
  const PublishedHeader start = hear(socket).header;
  CHECK((start.name == "scatterd" && start.run == "run-1" && start.series == "scan \"1\"\uFFFD"));
  CHECK((start.meta == R"({"a":[1]})" && start.file == "/out/scan.h5" && start.frames == 9U));

  SeriesResults results = rig.done(series, {2, 3, 5, 1});
  results.frames[1].state = FrameState::corrupt;
  results.frames[2].frame.values.clear();
  rig.publisher->reduced(test::Results::failed(series, 7, FrameState::shed));
  rig.publisher->reduced(results);
  const Heard pattern = hear(socket);
  CHECK((pattern.topic == "pattern/q/" && pattern.header.seq == 1));
  CHECK((pattern.header.unit == "q_nm^-1" && pattern.header.wavelength == 1e-10));
  CHECK_THAT(pattern.text, Contains(R"("ids":[2,5,1],"time":[2.5,5.5,1.5],"monitor":[null,null,null])") &&
                               Contains(R"("values":{"angle":[4.0,null,2.0]})"));
  CHECK(std::isnan(pattern.header.values.at(0).second.at(1)));
  CHECK(pattern.array<double>("radial") == std::vector(7, 0.25));
  for (std::size_t i = 0; i < usual_arrays; ++i) {
    CHECK(pattern.array<float>(pattern_arrays.at(i).published).at(7 + 3) == test::pattern_value(5, i, 3));
  }
  const Heard events = hear(socket);
  CHECK((events.topic == "events/" && events.header.shape == Shape{30, 40}));
  CHECK(events.header.events_left_out == std::vector{false, true, false});
  CHECK(events.array<std::uint64_t>("offsets") == Ids{0, 6, 6, 9});
  CHECK(events.array<std::uint32_t>("pixels") == std::vector<std::uint32_t>{2, 3, 4, 5, 6, 7, 1, 2, 3});

  const std::jthread writer([&] {
    series->file.set({FileStatus::Stage::closed, "/out/late.h5", "disk full"});
  });
  rig.publisher->closed(series, {CloseReason::end, 9, {.received = 5}, "bad", Announcement{"7"}});
  rig.publisher.reset();  // the last message must still get out
  const PublishedHeader end = hear(socket).header;
  CHECK((end.reason == "end" && end.length == 9 && end.first_error == "bad" && end.meta == "7"));
  CHECK((end.file == "/out/late.h5" && end.write_error == "disk full"));
  CHECK((end.totals.at(0).first == "received" && end.totals[0].second == 5));
}

TEST_CASE("cakes and the events of float frames describe themselves") {
  Rig rig;
  rig.config.integrations[0].binning.azimuth_bins = 4;
  rig.start();
  const SeriesResults results = rig.done(rig.open("cake"), {1}, Dtype::float32);
  zmq::socket_t socket = rig.subscribe("");
  rig.publisher->reduced(results);
  const Heard cake = hear(socket);
  CHECK(cake.array<double>("azimuthal").size() == 4);
  CHECK(cake.header.arrays.back().shape == Ids{1, 4, 7});
  CHECK(hear(socket).header.arrays.back().dtype == "float32");
}

TEST_CASE("series of one name are published one after another") {
  Rig rig;
  rig.start();
  zmq::socket_t socket = rig.subscribe("");
  const std::array series{unwritten(rig, "same"), unwritten(rig, "same"), unwritten(rig, "other")};
  for (const auto& each : series) rig.publisher->opened(each);
  rig.publisher->closed(series[1], {.length = 0});
  rig.publisher->reduced(rig.done(series[0], {0}));
  rig.publisher->closed(series[0], {.length = 1});
  std::string order;
  for (int i = 0; i < 7; ++i) {
    const Heard heard = hear(socket);
    order += fmt::format("{}{}{} ", heard.topic, heard.header.series, heard.header.length);
  }
  CHECK(order == "start/same0 start/other0 pattern/q/same0 events/same0 end/same1 start/same0 end/same0 ");
}

TEST_CASE("a burst of small messages reaches a subscriber whole") {
  Rig rig;
  rig.start();
  zmq::socket_t socket = rig.subscribe("events/", 10);
  const SeriesResults results = rig.done(rig.open("burst"), {1});
  constexpr std::uint64_t count = 10000;
  for (std::uint64_t i = 0; i < count; ++i) rig.publisher->reduced(results);
  std::uint64_t next = 0;
  while (next < count && hear(socket).header.seq == next) ++next;
  CHECK(next == count);
}

TEST_CASE("a stalled subscriber is cut off, the others miss nothing, and it can come back") {
  const test::Scratch scratch;
  Rig rig(10000);
  if (GENERATE(false, true)) rig.address = "ipc://" + (scratch.path() / "socket").string();
  rig.config.limits.memory_mb = 64;
  rig.start();
  zmq::socket_t stalled = rig.subscribe("pattern/", 2);
  zmq::socket_t healthy = rig.subscribe("pattern/");
  const double began = unix_time();
  const SeriesResults results = rig.done(rig.open("big"), {1});
  constexpr std::uint64_t count = 300;  // about 100 MB, against a budget of 8
  for (std::uint64_t i = 0; i < count; ++i) {
    rig.publisher->reduced(results);
    REQUIRE(hear(healthy).header.seq == i);
  }
  CHECK(recent_problems().back().time > began);
  CHECK_THAT(recent_problems().back().text, Contains("does not keep up"));

  std::uint64_t kept = 0;
  for (std::uint64_t seq = 0; seq < count;) {
    zmq::pollitem_t item{stalled.handle(), 0, ZMQ_POLLIN};
    while (zmq::poll(&item, 1, std::chrono::milliseconds(20)) == 0) rig.publisher->reduced(results);
    const Heard heard = hear(stalled);
    if (heard.topic != "end/") seq = heard.header.seq;
    ++kept;
  }
  CHECK(kept < count / 2);
}

TEST_CASE("an address in use is refused") {
  Rig rig;
  rig.start();
  CHECK_THROWS_AS(make_publisher(rig.config, "run-2", rig.profile), InputError);
}

TEST_CASE("a published header that is wrong is refused") {
  for (const std::string& text :
       {std::string("{"), std::string("[]"), std::string(100000, '['),
        std::string(R"({"version":2,"series":"a"})"), std::string(R"({"version":1,"series":"a","ids":"x"})"),
        std::string(R"({"version":1,"series":"a","arrays":[1]})")}) {
    CHECK_THROWS_AS(read_published_header(text), InputError);
  }
  const PublishedHeader header{.arrays = {{"radial", "float64", {2}}}};
  const std::array parts{bytes_of("not sixteen bytes")};
  CHECK_THROWS_AS(published_array(header, parts, "radial"), InputError);
  CHECK(!published_array(header, parts, "other"));
  CHECK((topic_of("pattern/q/") == Topic::pattern && !topic_of("other/")));
}

}  // namespace
}  // namespace scatterd
