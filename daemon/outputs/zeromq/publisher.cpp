#include "daemon/outputs/zeromq/publisher.hpp"

#include <algorithm>
#include <list>

#include "daemon/base/log.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/outputs/zeromq/pub_transport.hpp"
#include "daemon/outputs/zeromq/push_transport.hpp"
#include "scatterd/derived.hpp"

namespace scatterd {
namespace {

using Frames = std::span<const ReducedFrame* const>;

/// A message in the making.
struct Draft {
  PublishedHeader header;
  std::vector<zmq::message_t> parts;

  /// Adds an array made of `piece(item)` for each of `items`.
  template <class Items, class BatchResults>
  void add_joined(PublishedArray array, const Items& items, BatchResults piece) {
    std::size_t bytes = 0;
    for (const auto& item : items) bytes += piece(item).size_bytes();
    auto* next = parts.emplace_back(bytes).data<std::uint8_t>();
    for (const auto& item : items) next = copy_bytes(bytes_of(piece(item)), next);
    header.arrays.push_back(std::move(array));
  }

  template <class T>
  void add_list(std::string name, std::string dtype, const std::vector<T>& list) {
    parts.emplace_back(list.data(), list.size() * sizeof(T));
    header.arrays.push_back({std::move(name), std::move(dtype), {list.size()}});
  }
};

void add_pattern(Draft& draft, const PatternAxes& axes, const PatternBlock& block, Frames frames) {
  draft.header.unit = axes.unit();
  for (const ReducedFrame* frame : frames) draft.header.bad_monitor.push_back(frame->bad_monitor);
  draft.add_list("radial", "float64", axes.radial);
  std::vector<std::uint64_t> shape{frames.size(), axes.radial.size()};
  if (!axes.azimuthal.empty()) {
    draft.add_list("azimuthal", "float64", axes.azimuthal);
    shape.insert(shape.begin() + 1, axes.azimuthal.size());
  }
  for (const std::size_t i : arrays_taken(axes.config, axes.config.publish)) {
    draft.add_joined({std::string(pattern_arrays.at(i).published), "float32", shape}, frames,
                     [&](const ReducedFrame* frame) { return block.array(frame->row, i); });
  }
}

void add_events(Draft& draft, Frames frames, const Config& config) {
  const FrameFormat& format = frames.front()->frame.format;
  draft.header.shape = format.shape;
  std::vector<std::uint64_t> offsets{0};
  for (const ReducedFrame* frame : frames) {
    offsets.push_back(offsets.back() + frame->event_pixels.size());
    draft.header.events_left_out.push_back(frame->events_left_out);
  }
  draft.add_list("offsets", "uint64", offsets);
  draft.add_joined({"pixels", "uint32", {offsets.back()}}, frames,
                   [](const ReducedFrame* frame) { return frame->event_pixels; });
  draft.add_joined(
      {"counts", config.dtype_after(format.dtype) == Dtype::float32 ? "float32" : "uint32", {offsets.back()}},
      frames, [](const ReducedFrame* frame) { return frame->event_counts; });
}

std::size_t budget_of(const Config& config) {
  return MemoryBudget(config.limits).subscriber_queues();
}

class Publisher final : public ResultSink {
 public:
  Publisher(const Config& config, std::unique_ptr<Transport> exit, std::string run, Profile& profile)
      : config_(config),
        run_(std::move(run)),
        profile_(profile),
        budget_(budget_of(config)),
        exit_(std::move(exit)) {}

  void opened(const std::shared_ptr<const Series>& series) override {
    open_.push_back({series});
    take_turns(series->name);
  }

  void deliver(const SeriesResults& results) override {
    std::vector<const ReducedFrame*> done;
    for (const ReducedFrame& frame : results.frames) {
      if (frame.state == FrameState::done) done.push_back(&frame);
    }
    if (done.empty()) return;
    if (const auto open = find(results.series); open != open_.end()) {
      announce(*open);
      open->bad_monitors += std::ranges::count(done, true, &ReducedFrame::bad_monitor);
    }
    const auto start = Clock::now();
    for (std::size_t i = 0; i < results.patterns.size(); ++i) publish_patterns(results, i, done);
    const Config& config = results.series->config_or(config_);
    if (config.events) publish_events(results, done);
    if (config.value_names().size() > config.values.size()) {
      publish(Topic::values, {}, *results.series,
              [&](Draft& draft) { describe_frames(draft.header, results, done); });
    }
    profile_.record_since("publish", start);
  }

  void derived(const std::shared_ptr<const Series>& series, const DerivedResult& derived) override {
    if (!derived.topic) return;
    announce(*find(series));
    publish(*derived.topic, derived.integration, *series, [&](Draft& draft) {
      draft.header.ids = derived.ids;
      draft.header.values.clear();
      draft.header.unit = derived.unit;
      draft.header.wavelength = derived.description->wavelength;
      for (const DerivedResult::Array& array : derived.arrays) {
        draft.header.arrays.push_back(array.form);
        draft.parts.emplace_back(array.bytes.data(), array.bytes.size());
      }
    });
  }

  void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) override {
    find(series)->end = end;
    take_turns(series->name);
  }

  void tick() override {
    guarded([&] { exit_->update(); });
  }

 private:
  struct Open {
    std::shared_ptr<const Series> series;
    bool announced = false;
    std::optional<SeriesEnd> end;
    std::uint64_t bad_monitors = 0;
  };

  std::list<Open>::iterator find(const std::shared_ptr<const Series>& series) {
    return std::ranges::find(open_, series, &Open::series);
  }

  /// A series may open while frames of an earlier one of its name are still on the device. Subscribers know a
  /// series by its name alone, so its start/ and end/ wait for the earlier one's end/.
  void take_turns(const std::string& name) {
    for (auto open = open_.begin(); open != open_.end();) {
      if (open->series->name != name) {
        ++open;
        continue;
      }
      announce(*open);
      const std::optional<SeriesEnd>& end = open->end;
      if (!end) return;
      publish_end(*open->series, *end, open->bad_monitors);
      open = open_.erase(open);
    }
  }

  void announce(Open& open) {
    if (std::exchange(open.announced, true)) return;
    const Series& series = *open.series;
    const FileStatus::State file = series.file.wait(FileStatus::Stage::open);
    publish(Topic::start, {}, series, [&](Draft& draft) {
      draft.header.meta = series.announcement.meta;
      draft.header.frames = series.announcement.frames;
      draft.header.file = file.path;
      draft.header.write_error = file.error;
    });
  }

  void publish_end(const Series& series, const SeriesEnd& end, std::uint64_t bad_monitors) {
    const FileStatus::State file = series.file.wait(FileStatus::Stage::closed);
    publish(Topic::end, {}, series, [&](Draft& draft) {
      PublishedHeader& header = draft.header;
      header.reason = name_of(end.reason);
      header.length = end.length;
      header.bad_monitors = bad_monitors;
      end.totals.each(
          [&](const char* name, std::uint64_t count) { header.totals.emplace_back(name, count); });
      header.first_error = end.first_error;
      header.file = file.path;
      header.write_error = file.error;
      if (end.late_announcement) header.meta = end.late_announcement->meta;
    });
  }

  void publish_patterns(const SeriesResults& results, std::size_t index, Frames done) {
    const PatternAxes& axes = results.description->patterns[index];
    const std::size_t row_bytes = axes.bins() * arrays_of(axes.config) * sizeof(float);
    std::vector<const ReducedFrame*> taken;
    std::ranges::copy_if(done, std::back_inserter(taken), [&](const ReducedFrame* result) {
      return axes.config.publish.takes(result->frame.id);
    });
    const auto bytes_of_frame = [&](const ReducedFrame&) { return row_bytes; };
    in_pieces(taken, bytes_of_frame, [&](Frames piece) {
      publish(Topic::pattern, axes.config.name, *results.series, [&](Draft& draft) {
        describe_frames(draft.header, results, piece);
        draft.header.wavelength = results.description->wavelength;
        add_pattern(draft, axes, results.patterns[index], piece);
      });
    });
  }

  void publish_events(const SeriesResults& results, Frames done) {
    const auto bytes_of_frame = [](const ReducedFrame& frame) { return 2 * frame.event_pixels.size_bytes(); };
    in_pieces(done, bytes_of_frame, [&](Frames piece) {
      publish(Topic::events, {}, *results.series, [&](Draft& draft) {
        describe_frames(draft.header, results, piece);
        add_events(draft, piece, results.series->config_or(config_));
      });
    });
  }

  /// Cuts `frames` so that no message of more than one frame takes a large share of the budget.
  template <class Size, class Take>
  void in_pieces(Frames frames, Size size, Take take) const {
    while (!frames.empty()) {
      std::size_t count = 1;
      std::size_t bytes = size(*frames[0]);
      for (; count < frames.size(); ++count) {
        bytes += size(*frames[count]);
        if (bytes > budget_ / 16) break;
      }
      take(frames.first(count));
      frames = frames.subspan(count);
    }
  }

  static void describe_frames(PublishedHeader& header, const SeriesResults& results, Frames frames) {
    header.revision.assign(frames.size(), results.description->revision);
    for (const ReducedFrame* result : frames) {
      const Frame& frame = result->frame;
      header.ids.push_back(frame.id);
      header.time.push_back(frame.time);
      header.monitor.push_back(frame.monitor);
      for (std::size_t i = 0; i < header.values.size(); ++i) {
        header.values[i].second.push_back(i < frame.values.size() ? frame.values[i] : no_value);
      }
    }
  }

  /// Numbers a message, and if anybody wants it, has `fill` finish it.
  template <class Fill>
  void publish(Topic topic, std::string_view integration, const Series& series, Fill fill) {
    guarded([&] {
      const std::string text = topic_text(topic, integration);
      const std::uint64_t seq = next_seq_[text]++;
      exit_->update();
      if (!exit_->wanted(text)) return;
      if (!exit_->make_room() && topic != Topic::start && topic != Topic::end) {
        log_warning("message {} on {} was not published: the subscribers' queues are full", seq, text);
        return;
      }
      Draft draft{{config_.name, run_, series.name, seq, series.continuation}};
      for (const std::string& name : series.config_or(config_).value_names())
        draft.header.values.emplace_back().first = name;
      fill(draft);
      exit_->send(text, write_published_header(topic, draft.header), std::move(draft.parts));
    });
  }

  template <class Action>
  static void guarded(Action action) {
    try {
      action();
    } catch (const std::exception& error) {
      log_error("cannot publish: {}", error.what());
    }
  }

  Config config_;
  std::string run_;
  Profile& profile_;
  std::size_t budget_;
  std::unique_ptr<Transport> exit_;
  std::list<Open> open_;  ///< In the order of opening.
  std::map<std::string, std::uint64_t> next_seq_;
};

}  // namespace

std::unique_ptr<ResultSink> make_publisher(const Config& config, const std::string& run, Profile& profile) {
  if (!config.publish) throw std::logic_error("the config has no publish section");
  return std::make_unique<Publisher>(config,
                                     std::make_unique<PubTransport>(config.publish->bind, budget_of(config),
                                                                    read_server_keys(config.access)),
                                     run, profile);
}

std::unique_ptr<ResultSink> make_pusher(const Config& config, const std::string& run, Profile& profile,
                                        std::stop_token stopping) {
  return std::make_unique<Publisher>(config,
                                     std::make_unique<PushTransport>(config.push.value(), std::move(stopping),
                                                                     read_server_keys(config.access)),
                                     run, profile);
}

}  // namespace scatterd
