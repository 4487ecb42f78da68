#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <zmq_addon.hpp>

#include "daemon/base/log.hpp"
#include "daemon/base/zeromq/context.hpp"
#include "daemon/config/address.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/published.hpp"
#include "scatterd/time.hpp"
#include "tools/scatter/key_arguments.hpp"
#include "tools/scatter/plot.hpp"

namespace scatterd {
namespace {

constexpr double redraw_s = 0.1;

struct Arguments {
  std::string address = "tcp://127.0.0.1:5556";
  std::vector<std::string> topics;
  std::optional<std::uint64_t> count;
  std::optional<double> timeout_s;
  bool until_end = false, plot = false, logarithmic = false, quiet = false;
  KeyArguments keys;
};

/// A word of the daemon's, such as a topic or a unit: bare if it can do a terminal no harm.
std::string word(std::string_view text) {
  const bool plain = std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
  return plain ? std::string(text) : quoted_text(text);
}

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
  std::string text = fmt::format("{}, length {}", word(header.reason), header.length);
  for (const auto& [name, count] : header.totals) {
    if (name == "done" || (count > 0 && name != "received"))
      text += fmt::format(", {} {}", count, word(name));
  }
  return header.first_error.empty() ? text : text + ", first error " + quoted_text(header.first_error);
}

std::string describe(std::optional<Topic> topic, const PublishedHeader& header) {
  std::string text = describe_frames(header);
  if (topic == Topic::start) text = header.frames ? fmt::format("{} frames", *header.frames) : "open-ended";
  if (topic == Topic::end) text = describe_end(header);
  if (const PublishedArray* radial = array_named(header, "radial")) {
    text += fmt::format(", {} bins of {}", radial->shape[0], word(header.unit));
  }
  if (const PublishedArray* pixels = array_named(header, "pixels")) {
    text += fmt::format(", {} events", pixels->shape[0]);
  }
  if (!header.file.empty()) text += ", file " + word(header.file);
  if (!header.write_error.empty()) text += ", write error " + quoted_text(header.write_error);
  return text;
}

/// The last `count` items of a part, which need not be aligned; all of them by default.
template <class T>
std::vector<T> items_of(Bytes part, std::size_t count = SIZE_MAX) {
  std::vector<T> items(std::min(count, part.size() / sizeof(T)));
  copy_bytes(part.last(items.size() * sizeof(T)), reinterpret_cast<std::uint8_t*>(items.data()));
  return items;
}

struct Curve {
  std::string title, unit;
  std::vector<double> x;
  std::vector<float> y;
};

/// The last frame's pattern, if the message holds curves.
std::optional<Curve> curve_in(const std::string& topic, const PublishedHeader& header,
                              std::span<const Bytes> arrays) {
  const PublishedArray* described = array_named(header, "intensity");
  if (described == nullptr || described->shape.size() != 2 || described->dtype != "float32") return {};
  const std::optional<Bytes> radial = published_array(header, arrays, "radial");
  const std::optional<Bytes> intensity = published_array(header, arrays, "intensity");
  if (!radial || !intensity || header.ids.empty()) return {};
  Curve curve{fmt::format("{} {} frame {}", word(topic), quoted_text(header.series), header.ids.back()),
              word(header.unit), items_of<double>(*radial), items_of<float>(*intensity, described->shape[1])};
  return curve.x.size() == curve.y.size() ? std::optional(std::move(curve)) : std::nullopt;
}

/// Prints lines, and plots. On a terminal the plot is live, below the lines; elsewhere it comes when kept.
class Screen {
 public:
  explicit Screen(bool logarithmic) : logarithmic_(logarithmic) {}

  void add_line(const std::string& line) { lines_ += line + '\n'; }

  void set_curve(Curve curve) {
    curve_ = std::move(curve);
    new_curve_ = true;
  }

  void refresh() {
    if (lines_.empty() && !new_curve_) return;
    if (!live_ || !curve_ || seconds_since(drawn_at_) > redraw_s) draw(live_);
  }

  /// Leaves the latest curve standing among the lines.
  void keep() {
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

  std::string plot_of(const Curve& curve) const {
    PlotOptions options{.logarithmic = logarithmic_, .unit = curve.unit};
    winsize window{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0) options.columns = window.ws_col;
    return curve.title.substr(0, options.columns - 1) + '\n' + plot_curve(curve.x, curve.y, options);
  }

  bool logarithmic_;
  bool live_ = isatty(STDOUT_FILENO) != 0;
  std::string lines_;  ///< Not yet printed.
  std::optional<Curve> curve_;
  bool new_curve_ = false;
  std::ptrdiff_t plot_lines_ = 0;
  Clock::time_point drawn_at_;
};

class Listener {
 public:
  explicit Listener(const Arguments& given) : given_(given), screen_(given.logarithmic) {
    const std::string address = parse_endpoint(given.address, false, "the address").address;
    present_keys(socket_, given.keys.read());
    socket_.set(zmq::sockopt::linger, 0);
    socket_.set(zmq::sockopt::ipv6, address.starts_with("tcp://["));
    if (given.topics.empty()) socket_.set(zmq::sockopt::subscribe, "");
    for (const std::string& topic : given.topics) socket_.set(zmq::sockopt::subscribe, topic);
    if (given.until_end || given.plot) socket_.set(zmq::sockopt::subscribe, topic_text(Topic::end));
    constexpr int events = ZMQ_EVENT_HANDSHAKE_SUCCEEDED | ZMQ_EVENT_DISCONNECTED;
    if (zmq_socket_monitor(socket_.handle(), "inproc://link", events) != 0) throw zmq::error_t();
    monitor_.connect("inproc://link");
    socket_.connect(address);
    log_info("waiting for {}", address);
  }

  int run() {
    auto last_message = Clock::now();
    while (!ended_ && given_.count != shown_) {
      std::array<zmq::pollitem_t, 2> items{
          {{socket_.handle(), 0, ZMQ_POLLIN, 0}, {monitor_.handle(), 0, ZMQ_POLLIN, 0}}};
      zmq::poll(items.data(), items.size(), std::chrono::milliseconds(100));
      if (items[1].revents != 0) report_link();
      if (items[0].revents != 0) {
        receive();
        last_message = Clock::now();
      } else if (given_.timeout_s && seconds_since(last_message) > *given_.timeout_s) {
        screen_.keep();
        throw InputError("nothing was published at {} for {} s", given_.address, *given_.timeout_s);
      }
      screen_.refresh();
    }
    screen_.keep();
    return 0;
  }

 private:
  static std::vector<zmq::message_t> next_of(zmq::socket_t& socket) {
    std::vector<zmq::message_t> parts;
    if (!zmq::recv_multipart(socket, std::back_inserter(parts))) throw zmq::error_t();
    return parts;
  }

  void report_link() {
    std::uint16_t event = 0;
    std::memcpy(&event, next_of(monitor_)[0].data(), sizeof event);
    const bool connected = event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED;
    if (std::exchange(connected_, connected) == connected) return;
    screen_.keep();
    log_info("{} {}", connected ? "listening to" : "lost the connection to", given_.address);
  }

  void receive() {
    const std::vector<zmq::message_t> message = next_of(socket_);
    std::vector<Bytes> parts(message.size());
    std::ranges::transform(message, parts.begin(),
                           [](auto& part) { return bytes_of(part.to_string_view()); });
    try {
      if (parts.size() < 2) throw InputError("it has no header");
      show(std::string(text_of(parts[0])), read_published_header(text_of(parts[1])),
           std::span(parts).subspan(2));
    } catch (const InputError& error) {
      log_warning("a message on {} is skipped: {}", quoted_text(text_of(parts[0])), error.what());
    }
  }

  void show(const std::string& topic, const PublishedHeader& header, std::span<const Bytes> arrays) {
    const auto asked_for = [&](const std::string& prefix) { return topic.starts_with(prefix); };
    const std::optional<Topic> kind = topic_of(topic);
    if (given_.topics.empty() || std::ranges::any_of(given_.topics, asked_for)) {
      if (auto curve = given_.plot ? curve_in(topic, header, arrays) : std::nullopt) {
        screen_.set_curve(*std::move(curve));
      }
      note_gap(topic, header);
      if (!given_.quiet || kind == Topic::start || kind == Topic::end) {
        screen_.add_line(
            fmt::format("{} {}: {}", word(topic), quoted_text(header.series), describe(kind, header)));
      }
      ++shown_;
    }
    if (kind != Topic::end) return;
    screen_.keep();
    ended_ = given_.until_end;
  }

  void note_gap(const std::string& topic, const PublishedHeader& header) {
    if (std::exchange(run_, header.run) != header.run) next_seq_.clear();
    std::uint64_t& next = next_seq_.try_emplace(topic, header.seq).first->second;
    if (header.seq > next)
      screen_.add_line(fmt::format("{} missed {} messages", word(topic), header.seq - next));
    next = header.seq + 1;
  }

  const Arguments& given_;
  Screen screen_;
  zmq::context_t context_;
  zmq::socket_t monitor_{context_, zmq::socket_type::pair};  ///< Outlives the socket, which writes to it.
  zmq::socket_t socket_{context_, zmq::socket_type::sub};
  std::string run_;
  std::map<std::string, std::uint64_t> next_seq_;
  std::uint64_t shown_ = 0;
  bool connected_ = false, ended_ = false;
};

Command make() {
  const auto given = std::make_shared<Arguments>();
  return {
      given->keys.after(
          {{"ADDRESS", &given->address, "Where the daemon publishes"},
           {"--topic", &given->topics, "Only topics that begin so, such as pattern/q/; may be repeated"},
           {"--count", &given->count, "Exit after this many messages"},
           {"--until-end", &given->until_end, "Exit when a series ends"},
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
