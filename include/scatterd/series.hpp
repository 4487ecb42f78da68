// A series as the sinks and the stats see it.
#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace scatterd {

struct Config;

/// The state of one row of a series. These numbers are stored in result files.
enum class FrameState : std::uint8_t { missing, done, corrupt, shed };
inline constexpr std::array state_names{"missing", "done", "corrupt", "shed"};

enum class CloseReason : std::uint8_t { complete, end, silence, aborted, shutdown };

inline std::string_view name_of(CloseReason reason) {
  constexpr std::array<std::string_view, 5> names{"complete", "end", "silence", "aborted", "shutdown"};
  return names.at(static_cast<std::size_t>(reason));
}

/// Once no frame is in flight, received = done + corrupt + duplicate + refused + shed. For a closed series,
/// length = done + missing + corrupt + shed. A late frame is counted under its outcome as well.
struct Totals {
  std::uint64_t received = 0, done = 0, corrupt = 0, duplicate = 0, late = 0, refused = 0, shed = 0;
  std::uint64_t missing = 0, not_taken = 0;
  std::uint64_t events_left_out = 0;  ///< Frames past `events.max_fill`.

  /// Calls `visit(name, count)` for each.
  template <class Visit>
  void each(Visit visit) const {
    visit("received", received);
    visit("done", done);
    visit("corrupt", corrupt);
    visit("duplicate", duplicate);
    visit("late", late);
    visit("refused", refused);
    visit("shed", shed);
    visit("missing", missing);
    visit("not_taken", not_taken);
    visit("events_left_out", events_left_out);
  }

  Totals& operator+=(const Totals& other) {
    for (const auto count :
         {&Totals::received, &Totals::done, &Totals::corrupt, &Totals::duplicate, &Totals::late,
          &Totals::refused, &Totals::shed, &Totals::missing, &Totals::not_taken, &Totals::events_left_out}) {
      this->*count += other.*count;
    }
    return *this;
  }
};

/// What has become of a series' file. The writer sets it; the publisher and the stats wait for it.
class FileStatus {
 public:
  enum class Stage : std::uint8_t { pending, open, closed };
  struct State {
    Stage stage = Stage::pending;
    std::string path;   ///< Absolute; empty if there is no file.
    std::string error;  ///< Why writing failed, if it did.
  };

  void set(State state) {
    const std::lock_guard lock(mutex_);
    state_ = std::move(state);
    changed_.notify_all();
  }

  /// Waits until the file has reached `stage`, and gives its state.
  State wait(Stage stage) const {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return state_.stage >= stage; });
    return state_;
  }

  State now() const { return wait(Stage::pending); }

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  State state_;
};

/// What the sender said of a series.
struct Announcement {
  std::string meta = "null";  ///< JSON text.
  std::string file;           ///< `meta.file`, unchecked; or empty.
  std::optional<std::uint64_t> frames;
  std::optional<double> frame_time, count_time;  ///< In seconds.
};

/// Counts the frames of a series that are done, but whose results lack something.
struct Shortfalls {
  std::atomic<std::uint64_t> bad_monitors = 0;
  std::atomic<std::uint64_t> missing_values = 0;  ///< They went on without a late value.
  std::atomic<std::uint64_t> left_out = 0;        ///< They are not in their average, summed image or g2.
  std::atomic<bool> are_final = false;            ///< The series has closed, and no result is held back.
};

struct Series {
  std::string name;  ///< The sender's text, unchecked.
  Announcement announcement;
  double start_time = 0;      ///< Unix seconds.
  bool continuation = false;  ///< It holds further frames of a series that was closed or interrupted.
  mutable FileStatus file;    ///< It is closed from the start if the config writes no files.
  std::shared_ptr<const Config> config;  ///< The engine sets this to the config under which it opened.
  mutable Shortfalls shortfalls;
  /// The values that came with its first frame though the config does not name them. In Frame::values they
  /// follow the config's. A sink may read this once it has had a done frame.
  mutable std::vector<std::string> further_values;

  const Config& config_or(const Config& other) const { return config ? *config : other; }
};

struct SeriesEnd {
  CloseReason reason = CloseReason::complete;
  std::uint64_t length = 0;
  Totals totals;
  std::string first_error;  ///< Why its first corrupt or refused frame was so.
  /// Holds the start message if frames on another input overtook it, so that the Series opened without it.
  std::optional<Announcement> late_announcement;
};

/// Gives "whole" for a closed series that lacks nothing. Otherwise it lists what is wrong, such as
/// "lost_frames, bad_monitors"; docs/reference/faults.md defines each word. It is final once the file is
/// closed.
std::string verdict_of(const Series& series, const SeriesEnd& end);

}  // namespace scatterd
