#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>

#include "daemon/base/zeromq/socket.hpp"
#include "daemon/service/service.hpp"
#include "scatterd/published.hpp"
#include "tools/scatter/bench/cases.hpp"
#include "tools/scatter/files/stored_events.hpp"
#include "tools/scatter/replay/sender.hpp"

namespace scatterd::bench {
namespace {

constexpr int receive_timeout_ms = 20'000;
constexpr std::uint64_t checked_every = 61;  // A prime, so that each of the distinct frames gets checked.

std::vector<Endpoint> free_endpoints(std::size_t count) {
  std::deque<Socket> probes;
  std::vector<Endpoint> endpoints;
  for (std::size_t i = 0; i < count; ++i) {
    probes.emplace_back(zmq::socket_type::pull).open({"tcp://127.0.0.1:*", true}, "the benchmark");
    endpoints.push_back({probes.back().raw().get(zmq::sockopt::last_endpoint)});
  }
  return endpoints;
}

Sender sender_for(std::vector<Endpoint> links, double rate) {
  for (Endpoint& link : links) link.bind = true;
  return Sender({.links = links, .rate = rate});
}

/// Sends frames, one a message, for `seconds`, and returns their number.
std::uint64_t send_frames(Sender& sender, const Fixture& fixture, const std::string& series, double seconds) {
  const Clock::time_point start = Clock::now();
  std::uint64_t id = 0;
  while (seconds_since(start) < seconds) sender.send(FramesMessage{series, {fixture.frame(id++)}});
  return id;
}

Multipart receive(Socket& socket) {
  Multipart message = socket.receive();
  if (message.empty()) throw std::runtime_error("a message did not come");
  return message;
}

template <class T>
std::vector<T> numbers_in(Bytes part, std::size_t first, std::size_t count) {
  std::vector<T> numbers(count);
  std::memcpy(numbers.data(), part.data() + first * sizeof(T), count * sizeof(T));
  return numbers;
}

/// What a subscriber received of one series.
struct ReceivedResults {
  std::uint64_t patterns = 0, events = 0;
  std::vector<double> delays;  ///< In seconds, since each frame's arrival at the daemon.
};

void check_sample(const Fixture& fixture, Topic topic, const PublishedHeader& header,
                  std::span<const Bytes> parts) {
  const auto array = [&](std::string_view name) { return published_array(header, parts, name).value(); };
  for (std::size_t row = 0; row < header.ids.size(); ++row) {
    if (header.ids[row] % checked_every != 0) continue;
    if (topic == Topic::pattern) {
      const std::size_t bins = fixture.config().integrations.at(0).binning.bins;
      fixture.check_pattern(header.ids[row], numbers_in<float>(array("intensity"), row * bins, bins),
                            numbers_in<float>(array("sigma"), row * bins, bins));
    } else {
      const auto ends = numbers_in<std::uint64_t>(array("offsets"), row, 2);
      const auto list = [&](std::string_view name) {
        return array(name).subspan(4 * ends[0], 4 * (ends[1] - ends[0]));
      };
      fixture.check_events(header.ids[row], list("pixels"), list("counts"));
    }
  }
}

ReceivedResults listen_to_end(Socket& socket, const Fixture& fixture) {
  ReceivedResults received;
  while (true) {
    const Multipart message = receive(socket);
    const double now = unix_time();
    const Topic topic = topic_of(message.at(0).to_string_view()).value();
    const PublishedHeader header = read_published_header(message.at(1).to_string_view());
    if (topic == Topic::end && !header.write_error.empty()) throw std::runtime_error(header.write_error);
    if (topic == Topic::end) return received;
    const std::vector<Bytes> parts = views_of(message);
    check_sample(fixture, topic, header, std::span(parts).subspan(2));
    (topic == Topic::pattern ? received.patterns : received.events) += header.ids.size();
    for (const double time : header.time) received.delays.push_back(now - time);
  }
}

void check_stored_events(const Fixture& fixture, const std::filesystem::path& file, std::uint64_t frames) {
  const StoredEvents stored(file);
  if (std::cmp_not_equal(std::ranges::count(stored.present(), 1), frames))
    throw std::runtime_error("the file lacks the events of some frames");
  for (std::uint64_t id = 0; id < frames; id += checked_every) {
    std::vector<std::uint32_t> pixels(stored.count(id)), counts(pixels.size());
    stored.read(id, pixels.data(), counts.data());
    fixture.check_events(id, bytes_of<std::uint32_t>(pixels), bytes_of<std::uint32_t>(counts));
  }
}

/// Runs a daemon through a warm-up and then a timed series.
Measurement run_daemon(const Fixture& fixture, const Setting& setting, std::size_t inputs, double rate,
                       ReceivedResults& received) {
  std::vector<Endpoint> endpoints = free_endpoints(inputs + 1);
  Config config = setting.config;
  config.publish = {endpoints.back().address};
  config.write = {setting.folder / "results"};
  endpoints.pop_back();
  for (const Endpoint& endpoint : endpoints) config.inputs.push_back({.endpoint = endpoint});
  Sender sender = sender_for(endpoints, rate);
  Service service(config, setting.device);
  Socket subscriber(zmq::socket_type::sub, {.queue_messages = 0, .timeout_ms = receive_timeout_ms});
  // Published events are larger than their sparse frames, so one connection could not carry them as fast.
  const bool hears_events = config.integrations.empty();
  subscriber.raw().set(zmq::sockopt::subscribe, hears_events ? "events/" : "pattern/");
  subscriber.raw().set(zmq::sockopt::subscribe, "end/");
  subscriber.open({config.publish->bind}, "the benchmark");

  std::uint64_t frames = 0;
  double elapsed = 0;
  for (const auto& [series, seconds] : {std::pair{"warm-up", 0.5}, {"timed", setting.seconds}}) {
    auto listener = std::async(std::launch::async, [&] { return listen_to_end(subscriber, fixture); });
    const Clock::time_point start = Clock::now();
    frames = send_frames(sender, fixture, series, seconds);
    sender.send(EndMessage{series, frames});
    received = listener.get();
    elapsed = seconds_since(start);
  }
  if (received.patterns != frames * config.integrations.size() ||
      received.events != (hears_events ? frames : 0)) {
    throw std::runtime_error(
        fmt::format("of {} frames, the subscriber got {} patterns and {} lists of events", frames,
                    received.patterns, received.events));
  }
  sender.finish();
  service.drain();
  if (config.events) check_stored_events(fixture, config.write->directory / "timed.h5", frames);
  std::filesystem::remove_all(config.write->directory);
  return {{{"us", 1e6 * elapsed / static_cast<double>(frames)}}, service.engine().status().profile};
}

/// Copies each message once, into memory as large as the daemon's slots, until one comes that holds no frame.
void receive_bare(Socket& socket, std::span<std::uint8_t> ring) {
  for (std::size_t at = 0;;) {
    const Multipart parts = receive(socket);
    if (parts.size() < 2) return;
    if (at + parts[1].size() > ring.size()) at = 0;
    std::memcpy(&ring[at], parts[1].data(), parts[1].size());
    at += parts[1].size();
  }
}

double time_bare_receiver(const Fixture& fixture, double seconds, std::size_t inputs) {
  keep_message_memory();
  const std::vector<Endpoint> endpoints = free_endpoints(inputs);
  Sender sender = sender_for(endpoints, 0);
  std::deque<Socket> sockets;
  std::vector<std::vector<std::uint8_t>> rings(
      inputs, std::vector<std::uint8_t>(Fixture::distinct_frames * fixture.frame(0).data.size()));
  for (const Endpoint& endpoint : endpoints)
    sockets.emplace_back(zmq::socket_type::pull, SocketOptions{.timeout_ms = receive_timeout_ms})
        .open(endpoint, "the benchmark");
  double us = 0;
  for (const double span : {0.5, seconds}) {
    std::vector<std::future<void>> receivers;
    receivers.reserve(inputs);
    for (std::size_t i = 0; i < inputs; ++i) {
      receivers.push_back(std::async(std::launch::async, [&, i] { receive_bare(sockets[i], rings[i]); }));
    }
    const Clock::time_point start = Clock::now();
    const std::uint64_t frames = send_frames(sender, fixture, "bare", span);
    for (std::size_t i = 0; i < inputs; ++i) sender.send(EndMessage{"bare", frames});
    for (auto& receiver : receivers) receiver.get();
    us = 1e6 * seconds_since(start) / static_cast<double>(frames);
  }
  return us;
}

}  // namespace

Measurement measure_daemon(const Fixture& fixture, const Setting& setting, std::size_t inputs) {
  ReceivedResults received;
  Measurement measurement = run_daemon(fixture, setting, inputs, 0, received);
  measurement.figures["limit_us"] = time_bare_receiver(fixture, setting.seconds, inputs);
  return measurement;
}

Measurement measure_latency(const Fixture& fixture, const Setting& setting, double rate) {
  ReceivedResults received;
  Measurement measurement = run_daemon(fixture, setting, 1, rate, received);
  std::ranges::sort(received.delays);
  for (const auto& [name, percent] : {std::pair{"median_ms", 50}, {"p99_ms", 99}, {"max_ms", 100}}) {
    measurement.figures[name] = 1e3 * received.delays.at(std::min(received.delays.size() * percent / 100,
                                                                  received.delays.size() - 1));
  }
  return measurement;
}

}  // namespace scatterd::bench
