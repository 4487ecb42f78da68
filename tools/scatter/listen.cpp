#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "daemon/base/log.hpp"
#include "daemon/base/zeromq/socket.hpp"
#include "daemon/config/address.hpp"
#include "daemon/outputs/zeromq/topic_prefix.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/published.hpp"
#include "scatterd/time.hpp"
#include "tools/scatter/key_arguments.hpp"
#include "tools/scatter/plot.hpp"
#include "tools/scatter/printable.hpp"

namespace scatterd {
namespace {

constexpr double redraw_s = 0.1;

struct ListenArguments {
  std::string address = "tcp://127.0.0.1:5556";
  std::vector<std::string> topics;
  std::optional<std::uint64_t> count;
  std::optional<double> timeout_s;
  bool until_end = false, plot = false, logarithmic = false, quiet = false;
  KeyArguments keys;
};

const PublishedArray* array_named(const PublishedHeader& header, std::string_view name) {
  const auto found = std::ranges::find(header.arrays, name, &PublishedArray::name);
  return found == header.arrays.end() || found->shape.empty() ? nullptr : &*found;
}

std::string describe_frames(const PublishedHeader& header) {
  if (header.ids.empty()) return "no frames";
  const auto [first, last] = std::ranges::minmax(header.ids);
  if (header.ids.size() == 1) return fmt::format("frame {}", first);
  return fmt::format("{} frames from {} to {}", header.ids.size(), first, last);
}

std::string describe_end(const PublishedHeader& header) {
  std::string text = fmt::format("{}, length {}", printable(header.reason), header.length);
  for (const auto& [name, count] : header.totals) {
    if (name == "done" || (count > 0 && name != "received"))
      text += fmt::format(", {} {}", count, printable(name));
  }
  if (!header.verdict.empty() && header.verdict != "whole")
    text += fmt::format(", not whole ({})", printable(header.verdict));
  return header.first_error.empty() ? text : text + ", first error " + quoted_text(header.first_error);
}

std::string describe(std::optional<Topic> topic, const PublishedHeader& header) {
  std::string text = describe_frames(header);
  if (topic == Topic::start) text = header.frames ? fmt::format("{} frames", *header.frames) : "open-ended";
  if (topic == Topic::end) text = describe_end(header);
  if (const PublishedArray* radial = array_named(header, "radial")) {
    text += fmt::format(", {} bins of {}", radial->shape[0], printable(header.unit));
  }
  if (const PublishedArray* pixels = array_named(header, "pixels")) {
    text += fmt::format(", {} events", pixels->shape[0]);
  }
  if (!header.file.empty()) text += ", file " + printable(header.file);
  if (!header.write_error.empty()) text += ", write error " + quoted_text(header.write_error);
  return text;
}

/// Copies the last `count` items of a part, which need not be aligned; by default it copies all.
template <class T>
std::vector<T> items_of(Bytes part, std::size_t count = SIZE_MAX) {
  std::vector<T> items(std::min(count, part.size() / sizeof(T)));
  copy_bytes(part.last(items.size() * sizeof(T)), reinterpret_cast<std::uint8_t*>(items.data()));
  return items;
}

struct PlottedCurve {
  std::string title, unit;
  std::vector<double> x;
  std::vector<float> y;
};

/// Returns the last frame's pattern, if the message holds curves.
std::optional<PlottedCurve> curve_in(const std::string& topic, const PublishedHeader& header,
                                     std::span<const Bytes> arrays) {
  const PublishedArray* described = array_named(header, "intensity");
  if (described == nullptr || described->shape.size() != 2 || described->dtype != "float32") return {};
  const std::optional<Bytes> radial = published_array(header, arrays, "radial");
  const std::optional<Bytes> intensity = published_array(header, arrays, "intensity");
  if (!radial || !intensity || header.ids.empty()) return {};
  PlottedCurve curve{
      fmt::format("{} {} frame {}", printable(topic), quoted_text(header.series), header.ids.back()),
      printable(header.unit), items_of<double>(*radial), items_of<float>(*intensity, described->shape[1])};
  return curve.x.size() == curve.y.size() ? std::optional(std::move(curve)) : std::nullopt;
}

/// Prints lines and a plot. On a terminal the plot is redrawn below the lines; elsewhere it is printed only
/// when it is frozen.
class Screen {
 public:
  explicit Screen(bool logarithmic) : logarithmic_(logarithmic) {}

  void add_line(const std::string& line) { lines_ += line + '\n'; }

  void set_curve(PlottedCurve curve) {
    curve_ = std::move(curve);
    new_curve_ = true;
  }

  void refresh() {
    if (lines_.empty() && !new_curve_) return;
    if (!live_ || !curve_ || seconds_since(drawn_at_) > redraw_s) draw(live_);
  }

  /// Prints the latest curve for good, so that later lines come below it.
  void freeze_plot() {
    draw(true);
    plot_lines_ = 0;
    curve_.reset();
  }

 private:
  void draw(bool with_plot) {
    const std::string erase = plot_lines_ > 0 ? fmt::format("\x1b[{}F\x1b[J", plot_lines_) : "";
    const std::string plot = with_plot && curve_ ? plot_of(*curve_) : "";
    fmt::print("{}{}{}", erase, std::exchange(lines_, {}), plot);
    std::fflush(stdout);
    plot_lines_ = std::ranges::count(plot, '\n');
    new_curve_ = false;
    drawn_at_ = Clock::now();
  }

  std::string plot_of(const PlottedCurve& curve) const {
    PlotOptions options{.logarithmic = logarithmic_, .unit = curve.unit};
    winsize window{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) options.columns = window.ws_col;
    return curve.title.substr(0, options.columns - 1) + '\n' + plot_curve(curve.x, curve.y, options);
  }

  bool logarithmic_;
  bool live_ = isatty(STDOUT_FILENO) != 0;
  std::string lines_;  ///< Not yet printed.
  std::optional<PlottedCurve> curve_;
  bool new_curve_ = false;
  std::ptrdiff_t plot_lines_ = 0;
  Clock::time_point drawn_at_;
};

class Listener {
 public:
  explicit Listener(const ListenArguments& given)
      : given_(given),
        screen_(given.logarithmic),
        socket_(zmq::socket_type::sub, {.client_keys = given.keys.read()}),
        monitor_(socket_, ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED) {
    const Endpoint endpoint = parse_endpoint(given.address, false, "the address");
    if (given.topics.empty()) socket_.raw().set(zmq::sockopt::subscribe, "");
    for (const std::string& topic : given.topics) socket_.raw().set(zmq::sockopt::subscribe, topic);
    if (given.until_end || given.plot) {
      for (const std::string& topic : given.topics)
        socket_.raw().set(zmq::sockopt::subscribe,
                          topic_prefix(detector_of_topic(topic)) + topic_text(Topic::end));
    }
    socket_.open(endpoint, "listening");
    log_info("waiting for {}", endpoint.address);
  }

  int run() {
    auto last_message = Clock::now();
    while (!ended_ && given_.count != shown_) {
      std::array items{socket_.poll_item(ZMQ_POLLIN), monitor_.poll_item()};
      zmq::poll(items.data(), items.size(), std::chrono::milliseconds(100));
      if (const auto event = monitor_.next()) log_connection(event->type == ZMQ_EVENT_HANDSHAKE_SUCCEEDED);
      if (items[0].revents != 0) {
        receive();
        last_message = Clock::now();
      } else if (given_.timeout_s && seconds_since(last_message) > *given_.timeout_s) {
        screen_.freeze_plot();
        throw InputError("nothing was published at {} for {} s", given_.address, *given_.timeout_s);
      }
      screen_.refresh();
    }
    screen_.freeze_plot();
    return 0;
  }

 private:
  void log_connection(bool connected) {
    if (std::exchange(connected_, connected) == connected) return;
    screen_.freeze_plot();
    log_info("{} {}", connected ? "listening to" : "lost the connection to", given_.address);
  }

  void receive() {
    const Multipart message = socket_.receive();
    const std::vector<Bytes> parts = views_of(message);
    try {
      if (parts.size() < 2) throw InputError("it has no header");
      show(std::string(text_of(parts[0])), read_published_header(text_of(parts[1])),
           std::span(parts).subspan(2));
    } catch (const InputError& error) {
      log_warning("a message on {} is skipped: {}", quoted_text(text_of(parts[0])), error.what());
    }
  }

  void show(const std::string& topic, const PublishedHeader& header, std::span<const Bytes> arrays) {
    const auto asked_for = [&](const std::string& start) { return topic.starts_with(start); };
    const std::string prefix = topic_prefix(detector_of_topic(topic));
    const std::optional<Topic> kind = topic_of(topic.substr(prefix.size()));
    if (kind != Topic::end) busy_.insert(prefix);
    if (given_.topics.empty() || std::ranges::any_of(given_.topics, asked_for)) {
      if (auto curve = given_.plot ? curve_in(topic, header, arrays) : std::nullopt) {
        screen_.set_curve(*std::move(curve));
      }
      note_gap(topic, header);
      if (!given_.quiet || kind == Topic::start || kind == Topic::end) {
        screen_.add_line(
            fmt::format("{} {}: {}", printable(topic), quoted_text(header.series), describe(kind, header)));
      }
      ++shown_;
    }
    if (kind != Topic::end) return;
    screen_.freeze_plot();
    busy_.erase(prefix);
    ended_ = given_.until_end && busy_.empty();
  }

  void note_gap(const std::string& topic, const PublishedHeader& header) {
    if (std::exchange(run_, header.run) != header.run) next_seq_.clear();
    std::uint64_t& next = next_seq_.try_emplace(topic, header.seq).first->second;
    if (header.seq > next)
      screen_.add_line(fmt::format("{} missed {} messages", printable(topic), header.seq - next));
    next = header.seq + 1;
  }

  const ListenArguments& given_;
  Screen screen_;
  Socket socket_;
  SocketMonitor monitor_;
  std::string run_;
  std::map<std::string, std::uint64_t> next_seq_;
  std::set<std::string> busy_;  ///< The topics' prefixes of the detectors whose series have not ended.
  std::uint64_t shown_ = 0;
  bool connected_ = false, ended_ = false;
};

Command make() {
  const auto given = std::make_shared<ListenArguments>();
  return {
      given->keys.after(
          {{"ADDRESS", &given->address, "Where the daemon publishes"},
           {"--topic", &given->topics,
            "Only topics that begin so, such as pattern/q/ or detectors/saxs/; may be repeated"},
           {"--count", &given->count, "Exit after this many messages"},
           {"--until-end", &given->until_end,
            "Exit when a series has ended, for each detector that was heard"},
           {"--timeout", &given->timeout_s, "Fail after this many seconds with no message"},
           {"--plot", &given->plot, "Plot the latest pattern: live on a terminal, else at each series' end"},
           {"--log", &given->logarithmic, "Plot on a logarithmic scale"},
           {"--quiet", &given->quiet, "Print lines only for the start and end of a series"}}),
      [given] {
        given->plot = given->plot || given->logarithmic;
        return Listener(*given).run();
      }};
}

const Subcommand listen("listen", "Print what a daemon publishes, a line for each message", make);

}  // namespace
}  // namespace scatterd
