#pragma once

#include <functional>

#include "errors.hpp"
#include "sink.hpp"
#include "status.hpp"

namespace scatterd {

class Device;
struct Sharing;

/// What can be asked of the series of a detector, and of those of a joined pattern. Any thread may use it.
class SeriesSource : public StatusSource {
 public:
  /// The config that the next series gets.
  virtual std::shared_ptr<const Config> config() const = 0;

  /// Names the file of the next series that opens, instead of its `meta.file`. An empty name undoes that.
  virtual void name_next_file(std::string file) = 0;
  virtual NextFile next_file() const = 0;

  /// Gives those of the `count` latest closed series whose files are closed too, the latest first.
  virtual std::vector<SeriesStatus> finished(std::size_t count) const = 0;
};

/// All of scatterd but its inputs and its HTTP server: messages go in, and results reach the sinks. The
/// daemon and `scatter reduce` both run it, once for each detector.
class Engine final : public SeriesSource {
 public:
  /// Makes the writer and the publisher that the config asks for, and is ready for frames when it returns.
  /// `sink` is a further sink, and `device` replaces the config's choice. Throws InputError if the config or
  /// its files cannot be used, and DeviceError.
  explicit Engine(const Config& config, std::unique_ptr<ResultSink> sink = nullptr,
                  std::shared_ptr<Device> device = nullptr);
  /// This is for the library's own use: it makes the engine of one of several detectors. `joiner` is the
  /// sink, if any, that takes its parts of the joined patterns.
  Engine(const Config& config, Sharing sharing, std::unique_ptr<ResultSink> sink,
         std::unique_ptr<ResultSink> joiner);
  ~Engine() override;

  /// Any thread may call it. It waits while the pipeline is full. Whatever is wrong with a frame is recorded
  /// in the ledger. `input` is the number of the connection, where a stream has several.
  void submit(const Message& message, std::size_t input = 0);

  /// Submits one frame whose `bytes` are not in memory yet. `fill` reads them straight into pinned memory, or
  /// throws.
  void submit(const std::string& series, const Frame& frame, std::size_t bytes,
              const std::function<void(std::span<std::uint8_t>)>& fill, std::size_t input = 0);

  /// Gets the memory for so many `frames` like this one now, so that none of them waits for it. It may only
  /// be called before anything is submitted.
  void expect(const StartMessage& start, const FrameFormat& format, std::size_t bytes, std::uint64_t frames);

  /// Counts and logs a message that could not be read.
  void reject(std::string_view reason);

  /// Lets series and late values time out. `quiet_s` is the total time so far during which all inputs were
  /// idle.
  void tick(double quiet_s);

  /// Prepares another config on the caller's thread while frames go on, and then switches. Open series take
  /// its geometry and corrections from their next frame on, and keep all else. Throws InputError, having
  /// changed nothing. It must not be called after `finish`.
  Reloaded reload(Config config);
  /// Does the same, and calls `when_ready` before the switch, even if there is nothing to switch. If that
  /// throws, nothing has changed. So several engines can reload all or none.
  Reloaded reload(Config config, const std::function<void()>& when_ready);

  std::shared_ptr<const Config> config() const override;
  void name_next_file(std::string file) override;
  NextFile next_file() const override;
  std::vector<SeriesStatus> finished(std::size_t count) const override;

  /// From now on a consumer that takes nothing is waited for only briefly.
  void prepare_to_finish();

  /// Finishes the frames in flight, and closes every series and file. Nothing may be submitted afterwards.
  void finish();

  /// The shape that the config's files fix for frames, if they do.
  std::optional<Shape> shape() const;

  /// Says why a device failed, or is empty. Its frames since then are in the ledger as shed.
  std::string failure() const;

  Status status() const override;
  std::string trouble() const override;
  std::optional<SeriesStatus> series(const std::string& name, double wait_s) const override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace scatterd
