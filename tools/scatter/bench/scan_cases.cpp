// The cases "slices" and "scan".
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <future>
#include <numbers>
#include <numeric>

#include "daemon/base/zeromq/socket.hpp"
#include "daemon/service/service.hpp"
#include "daemon/stages/tomography/back_projector.hpp"
#include "tools/scatter/bench/cases.hpp"
#include "tools/scatter/replay/sender.hpp"

namespace scatterd::bench {
namespace {

constexpr std::uint32_t side = 200, bins = 1000;
constexpr double angle_step = 180.0 / side;

Config with_scan(Config config) {
  ScanConfig& scan = config.scan.emplace(ScanConfig{{"x"}, {"rotation"}});
  for (std::uint32_t i = 0; i < side; ++i) {
    scan.fast.positions.push_back(i);
    scan.slow.positions.push_back(i * angle_step);
  }
  config.tomography = {.integration = "q"};
  return config;
}

/// A disc beside the axis, which is itself off the middle. Its density differs in every bin.
struct Disc {
  static constexpr double axis = 103.4, x = 20, y = -12, radius = 50;

  static double chord(std::size_t cell) {
    const std::size_t line = cell / side;
    const double angle = static_cast<double>(line) * angle_step * std::numbers::pi / 180;
    const double away = static_cast<double>(cell % side) - axis - x * std::cos(angle) - y * std::sin(angle);
    return 2 * std::sqrt(std::max(0.0, radius * radius - away * away));
  }
  static double density(std::size_t bin) { return 1 + static_cast<double>(bin); }
};

void check_slices(const Projections& projections, const Sinogram& sinogram, std::span<const float> slices) {
  const std::vector<float> expected = reconstruct_slice(projections, sinogram.means());
  const auto middle = static_cast<std::size_t>((side / 2.0 - Disc::y) * side + side / 2.0 + Disc::x);
  if (!(std::abs(projections.center() - Disc::axis) < 0.05 && std::abs(expected[middle] - 1) < 0.01))
    throw std::runtime_error("the slice does not show the disc");
  for (std::size_t i = 0; i < slices.size(); ++i) {
    if (!(std::abs(slices[i] / Disc::density(i / expected.size()) - expected[i % expected.size()]) < 1e-3))
      throw std::runtime_error(fmt::format("the slice {} differs from the host's", i / expected.size()));
  }
}

/// Times the way from a sinogram on the host to all its slices on the host, with the search for the axis.
Measurement measure_slices(const Setting& setting) {
  const Config config = with_scan({});
  Sinogram sinogram(side, side, bins);
  for (std::size_t cell = 0; cell < std::size_t{side} * side; ++cell) {
    const double chord = Disc::chord(cell);
    const std::span<float> curve = sinogram.claim(cell, chord);
    for (std::size_t bin = 0; bin < bins; ++bin) curve[bin] = static_cast<float>(chord * Disc::density(bin));
  }
  Profile profile;
  Queue queue(*setting.device, profile);
  BackProjector projector(queue);
  std::vector<float> slices(std::size_t{bins} * side * side);
  const auto reconstruct = [&] { projector.reconstruct({config, sinogram.means()}, sinogram, slices); };
  reconstruct();
  profile.clear();
  std::ranges::fill(slices, 0.F);
  const Clock::time_point start = Clock::now();
  double rounds = 0;
  for (; rounds == 0 || seconds_since(start) < setting.seconds / 4; ++rounds) reconstruct();
  const double us = 1e6 * seconds_since(start) / rounds;
  check_slices({config, sinogram.means()}, sinogram, slices);
  return {{{"us", us}, {"bytes", static_cast<double>(slices.size() * sizeof(float))}}, profile.summary()};
}

/// A daemon that takes one series of `sparse` frames, which go over the lines of a scan again and again.
class ScanningDaemon {
 public:
  ScanningDaemon(const Fixture& fixture, const Setting& setting, Config config)
      : fixture_(fixture),
        address_("ipc://" + (setting.folder / "scan").string()),
        sender_({.links = links(true), .names = {.values = config.values}}),
        service_(connected(std::move(config)), setting.device) {
    for (const auto& [socket, topic] : {std::pair(&patterns_, "pattern/"), std::pair(&slices_, "slices/")}) {
      socket->raw().set(zmq::sockopt::subscribe, topic);
      socket->open({address_}, "the benchmark");
    }
  }

  /// Sends `count` lines, which start anew after `period` of them, and waits for their patterns. It gives the
  /// time at which the last frame was sent.
  Clock::time_point send_lines(std::uint64_t first, std::uint64_t count, std::uint64_t period) {
    auto heard = std::async(std::launch::async, [&] { hear_patterns(count * side); });
    for (std::uint64_t line = first; line < first + count; ++line) {
      for (std::uint32_t point = 0; point < side; ++point) {
        Frame frame = fixture_.frame(next_id_++);
        frame.values = {static_cast<double>(point), static_cast<double>(line % period) * angle_step};
        sender_.send(FramesMessage{"scan", {std::move(frame)}});
      }
    }
    const Clock::time_point sent = Clock::now();
    heard.get();
    return sent;
  }

  /// Waits for slices of so many projections.
  void hear_slices(std::uint64_t projections) {
    while (true) {
      const Received received(slices_);
      if (received.numbers<std::uint64_t>("projections").at(0) < projections) continue;
      // The frames differ only in their noise, and a sinogram of one positive number gives a positive slice.
      const std::vector<float> total = received.numbers<float>("total");
      if (!(std::reduce(total.begin(), total.end(), 0.0) > 0))
        throw std::runtime_error("the published slice is wrong");
      return;
    }
  }

  std::vector<Profile::Summary> finish() {
    sender_.send(EndMessage{"scan", next_id_});
    sender_.finish();
    service_.drain();
    return service_.engine().status().profile;
  }

 private:
  static constexpr std::size_t inputs = 4;
  static constexpr SocketOptions listening{.queue_messages = 0, .timeout_ms = 120'000};

  struct Received {
    explicit Received(Socket& socket) : message(socket.receive()) {
      if (message.empty()) throw std::runtime_error("a message did not come");
      header = read_published_header(message.at(1).to_string_view());
    }

    template <class T>
    std::vector<T> numbers(std::string_view name, std::size_t most = SIZE_MAX) const {
      const std::vector<Bytes> parts = views_of(message);
      const Bytes part = published_array(header, std::span(parts).subspan(2), name).value();
      std::vector<T> all(std::min(most, part.size() / sizeof(T)));
      std::memcpy(all.data(), part.data(), all.size() * sizeof(T));
      return all;
    }

    Multipart message;
    PublishedHeader header;
  };

  std::vector<Endpoint> links(bool bind) const {
    std::vector<Endpoint> all;
    all.reserve(inputs);
    for (std::size_t i = 0; i < inputs; ++i) all.push_back({fmt::format("{}{}", address_, i), bind});
    return all;
  }

  Config connected(Config config) const {
    for (const Endpoint& link : links(false)) config.inputs.push_back({.endpoint = link});
    config.publish = {address_};
    config.integrations.at(0).publish.arrays = {"intensity"};
    return config;
  }

  void hear_patterns(std::uint64_t count) {
    for (std::uint64_t heard = 0; heard < count;) {
      const Received received(patterns_);
      fixture_.check_pattern(received.header.ids.at(0), received.numbers<float>("intensity", bins),
                             std::nullopt);
      heard += received.header.ids.size();
    }
  }

  const Fixture& fixture_;
  std::string address_;
  Sender sender_;
  Service service_;
  Socket patterns_{zmq::socket_type::sub, listening}, slices_{zmq::socket_type::sub, listening};
  std::uint64_t next_id_ = 0;
};

/// "us" is the time for a frame while a tomography of 200 x 200 points is kept up to date, and the limit is
/// that without a scan. "latency_ms" is the median time from the last frame of a line to the slices that hold
/// it, for the scan's last lines, which are sent one by one.
Measurement measure_scan(const Setting& setting) {
  constexpr std::uint64_t last_lines = 5, first_lines = side - last_lines, warm_lines = 10;
  const IntegrationConfig integration{.name = "q", .errors = ErrorModel::poisson};
  const Fixture fixture(workload_named("sparse"), integration, false, setting.folder);
  Config config = fixture.config();
  config.batch = setting.config.batch;
  config.values = {"x", "rotation"};
  Measurement measurement{{{"bytes", fixture.mean_bytes()}}};
  // Both runs have as many lines: the whole scan, or more if that takes too short a time.
  std::uint64_t lines = 0;
  {
    ScanningDaemon plain(fixture, setting, config);
    plain.send_lines(0, warm_lines, first_lines);
    Clock::time_point start = Clock::now();
    plain.send_lines(0, warm_lines, first_lines);
    lines = std::max(first_lines,
                     static_cast<std::uint64_t>(setting.seconds / seconds_since(start) * warm_lines));
    start = Clock::now();
    plain.send_lines(0, lines, first_lines);
    measurement.figures["limit_us"] = 1e6 * seconds_since(start) / static_cast<double>(lines * side);
    plain.finish();
  }
  ScanningDaemon scanning(fixture, setting, with_scan(config));
  scanning.send_lines(0, warm_lines, first_lines);
  scanning.hear_slices(warm_lines);
  const Clock::time_point start = Clock::now();
  scanning.send_lines(warm_lines, lines, first_lines);
  measurement.figures["us"] = 1e6 * seconds_since(start) / static_cast<double>(lines * side);
  scanning.hear_slices(first_lines);
  std::vector<double> delays;
  for (std::uint64_t line = first_lines; line < side; ++line) {
    const Clock::time_point sent = scanning.send_lines(line, 1, side);
    scanning.hear_slices(line + 1);
    delays.push_back(1e3 * seconds_since(sent));
  }
  std::ranges::sort(delays);
  measurement.figures["latency_ms"] = delays[delays.size() / 2];
  measurement.figures["most_latency_ms"] = delays.back();
  measurement.profile = scanning.finish();
  return measurement;
}

const OwnCase slices_case("slices", "", measure_slices);
const OwnCase scan_case("scan", "no scan", measure_scan);

}  // namespace
}  // namespace scatterd::bench
