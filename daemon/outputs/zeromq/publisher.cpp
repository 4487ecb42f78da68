#include "daemon/outputs/zeromq/publisher.hpp"

#include <algorithm>
#include <list>

#include "daemon/base/log.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/config/second_axis.hpp"
#include "daemon/outputs/value_names.hpp"
#include "daemon/outputs/zeromq/message_draft.hpp"
#include "daemon/outputs/zeromq/pub_transport.hpp"
#include "daemon/outputs/zeromq/push_transport.hpp"
#include "daemon/outputs/zeromq/shared_transport.hpp"
#include "daemon/outputs/zeromq/topic_prefix.hpp"
#include "scatterd/sink.hpp"

namespace scatterd {
namespace {

std::size_t budget_of(const Config& config) {
  return MemoryBudget(config.limits).subscriber_queues();
}

class Publisher final : public ResultSink {
 public:
  Publisher(const Config& config, std::shared_ptr<Transport> transport, std::string run, Profile& profile)
      : name_(config.name),
        prefix_(topic_prefix(config.detector)),
        run_(std::move(run)),
        profile_(profile),
        budget_(budget_of(config)),
        transport_(std::move(transport)) {}

  void opened(const std::shared_ptr<const Series>& series) override {
    open_.push_back({series, series->config->value_names()});
    announce_in_order(series->name);
  }

  void reduced(const SeriesResults& results) override {
    if (!results.description) return;
    Open& open = *find(results.series);
    announce(open);
    if (!std::exchange(open.has_frames, true)) open.value_names = value_names_of(*results.series);
    open.bad_monitors += std::ranges::count_if(results.frames, [](const ReducedFrame& frame) {
      return frame.state == FrameState::done && frame.bad_monitor;
    });
    const auto start = Clock::now();
    for (const GroupResults& group : results.groups) publish_group(open, results, group);
    profile_.record_since("publish", start);
  }

  void derived(const std::shared_ptr<const Series>& series, const DerivedResult& result) override {
    if (!result.topic) return;
    // The slices of a scan may come after the series of their last line has closed.
    Open closed{.series = series, .announced = true};
    const auto found = std::ranges::find(open_, series, &Open::series);
    Open& open = found == open_.end() ? closed : *found;
    announce(open);
    publish(*result.topic, result.integration, open, [&](MessageDraft& draft) {
      draft.header.ids = result.ids;
      draft.header.values.clear();
      draft.header.unit = result.unit;
      for (const PatternAxes& axes : result.description->patterns) {
        if (axes.config.name == result.integration)
          draft.header.second_unit = second_unit(axes.config.binning);
      }
      draft.header.wavelength = result.description->wavelength;
      for (const DerivedResult::Array& array : result.arrays) draft.add_array(array.form, array.bytes);
    });
  }

  void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) override {
    find(series)->end = end;
    announce_in_order(series->name);
  }

  void tick() override {
    guarded([&] { transport_->update(); });
  }

 private:
  struct Open {
    std::shared_ptr<const Series> series;
    std::vector<std::string> value_names;
    bool announced = false;
    std::optional<SeriesEnd> end;
    std::uint64_t bad_monitors = 0;
    bool has_frames = false;
  };

  std::list<Open>::iterator find(const std::shared_ptr<const Series>& series) {
    const auto found = std::ranges::find(open_, series, &Open::series);
    if (found == open_.end()) throw std::logic_error("the publisher was not told that the series opened");
    return found;
  }

  /// A series may open while frames of an earlier one of its name are still on the device. Subscribers know a
  /// series by its name alone, so its start/ and end/ wait for the earlier one's end/.
  void announce_in_order(const std::string& name) {
    for (auto open = open_.begin(); open != open_.end();) {
      if (open->series->name != name) {
        ++open;
        continue;
      }
      announce(*open);
      const std::optional<SeriesEnd>& end = open->end;
      if (!end) return;
      publish_end(*open, *end);
      open = open_.erase(open);
    }
  }

  void announce(Open& open) {
    if (std::exchange(open.announced, true)) return;
    const Series& series = *open.series;
    const FileStatus::State file = series.file.wait(FileStatus::Stage::open);
    publish(Topic::start, {}, open, [&](MessageDraft& draft) {
      draft.header.meta = series.announcement.meta;
      draft.header.frames = series.announcement.frames;
      draft.header.file = file.path;
      draft.header.write_error = file.error;
    });
  }

  void publish_end(const Open& open, const SeriesEnd& end) {
    const FileStatus::State file = open.series->file.wait(FileStatus::Stage::closed);
    publish(Topic::end, {}, open, [&](MessageDraft& draft) {
      PublishedHeader& header = draft.header;
      header.reason = name_of(end.reason);
      header.verdict = verdict_of(*open.series, end);
      header.length = end.length;
      header.bad_monitors = open.bad_monitors;
      end.totals.each(
          [&](const char* name, std::uint64_t count) { header.totals.emplace_back(name, count); });
      header.first_error = end.first_error;
      header.file = file.path;
      header.write_error = file.error;
      if (end.late_announcement) header.meta = end.late_announcement->meta;
    });
  }

  /// The frames are split so that no message of more than one frame takes a large share of the budget.
  void publish_group(const Open& open, const SeriesResults& results, const GroupResults& group) {
    const ColumnGroup& declared = *group.group;
    const std::size_t record_bytes = declared.record_bytes(), item_bytes = declared.item_bytes();
    std::vector<std::size_t> chosen;
    std::size_t bytes = 0;
    const auto send = [&] {
      if (chosen.empty()) return;
      publish(declared.topic, declared.name, open, [&](MessageDraft& draft) {
        draft.add_frames(results, chosen);
        if (declared.name != values_group)
          draft.add_columns(group, results, chosen);  // Every header has the values.
      });
      chosen.clear();
      bytes = 0;
    };
    for (std::size_t i = 0; declared.publish_every > 0 && i < results.frames.size(); ++i) {
      const auto& [frame, state, row, bad_monitor] = results.frames[i];
      if (state != FrameState::done || frame.id % declared.publish_every != 0) continue;
      const std::size_t own =
          record_bytes + (item_bytes > 0 ? (group.offsets[row + 1] - group.offsets[row]) * item_bytes : 0);
      if (bytes + own > budget_ / 16) send();
      chosen.push_back(i);
      bytes += own;
    }
    send();
  }

  /// Gives a message its sequence number. If any peer wants the topic, `fill` completes the message, which is
  /// then sent.
  template <class Fill>
  void publish(Topic topic, std::string_view group, const Open& open, Fill fill) {
    guarded([&] {
      const std::string text = prefix_ + topic_text(topic, group);
      const std::uint64_t seq = next_seq_[text]++;
      transport_->update();
      if (!transport_->wanted(text)) return;
      if (!transport_->make_room() && topic != Topic::start && topic != Topic::end) {
        log_warning("message {} on {} was not published: the subscribers' queues are full", seq, text);
        return;
      }
      MessageDraft draft{{name_, run_, open.series->name, seq, open.series->continuation}};
      for (const std::string& name : open.value_names) draft.header.values.emplace_back().first = name;
      fill(draft);
      transport_->send(text, write_published_header(topic, draft.header), std::move(draft.parts));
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

  std::string name_;
  std::string prefix_;
  std::string run_;
  Profile& profile_;
  std::size_t budget_;
  std::shared_ptr<Transport> transport_;
  std::list<Open> open_;  ///< These are in the order in which they opened.
  std::map<std::string, std::uint64_t> next_seq_;
};

}  // namespace

std::shared_ptr<Transport> open_publishing(const Config& config) {
  return std::make_shared<SharedTransport>(std::make_unique<PubTransport>(
      config.publish.value().bind, budget_of(config), read_server_keys(config.access)));
}

std::shared_ptr<Transport> open_pushing(const Config& config, std::stop_token stopping) {
  return std::make_shared<SharedTransport>(std::make_unique<PushTransport>(
      config.push.value(), std::move(stopping), read_server_keys(config.access)));
}

std::unique_ptr<ResultSink> make_publisher(const Config& config, const std::string& run, Profile& profile,
                                           std::shared_ptr<Transport> transport) {
  return std::make_unique<Publisher>(config, transport ? std::move(transport) : open_publishing(config), run,
                                     profile);
}

}  // namespace scatterd
