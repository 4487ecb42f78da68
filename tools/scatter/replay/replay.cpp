#include "tools/scatter/replay/replay.hpp"

#include <future>

#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/base/parallel.hpp"

namespace scatterd {
namespace {

constexpr std::uint64_t group_bytes = 64 << 20;
constexpr std::uint64_t largest_group = 1024;

/// Frames that are read together.
struct FrameGroup {
  std::vector<FileFrame> frames;
  std::uint64_t end = 0;  ///< The index after that of its last frame.
};

FrameGroup load_group(const FileSeries& files, std::uint64_t first, std::uint64_t count, Protocol protocol) {
  std::vector<std::optional<FileFrame>> found(std::min(count, files.size() - first));
  parallel_for(found.size(), [&](std::size_t i) {
    std::optional<FileFrame>& frame = found[i] = files.frame(first + i);
    if (frame) load_for(protocol, *frame);
  });
  FrameGroup group{.end = first + found.size()};
  for (std::optional<FileFrame>& frame : found) {
    if (frame) group.frames.push_back(std::move(*frame));
  }
  return group;
}

/// Returns how many frames to read next, judging by the size of those in `group`.
std::uint64_t size_after(const FrameGroup& group, std::size_t frames_per_message) {
  std::uint64_t largest = 0;
  for (const FileFrame& frame : group.frames) largest = std::max(largest, frame.data.size());
  const std::uint64_t fitting =
      largest == 0 ? 1 : std::clamp<std::uint64_t>(group_bytes / largest, 1, largest_group);
  return std::max<std::uint64_t>(1, fitting / frames_per_message) * frames_per_message;
}

}  // namespace

void load_for(Protocol protocol, FileFrame& frame) {
  if (!frame.frame.error.empty()) return;
  FrameFormat& format = frame.frame.format;
  const FrameFormat carried = carried_format(protocol, format);
  try {
    frame.data = frame.data.loaded();
    if (carried != format) frame.data = Extent(converted_frame(format, frame.data.bytes(), carried));
    format = carried;
    frame.frame.data = frame.data.bytes();
  } catch (const InputError& error) {
    frame.fail(error.what());
  }
}

void send_loaded(Sender& sender, const std::string& series, std::span<const FileFrame> frames,
                 Progress& progress) {
  FramesMessage message{.series = series};
  const auto owners = std::make_shared<std::vector<Extent>>();
  for (const FileFrame& loaded : frames) {
    Frame& frame = message.frames.emplace_back(loaded.frame);
    owners->push_back(loaded.data);
    if (frame.error.empty() || sender.protocol() == Protocol::native) continue;
    frame.error.clear();
    frame.format = {frame.format.shape.pixels() > 0 ? frame.format.shape : Shape{1, 1}, Dtype::uint32,
                    Encoding::bslz4};
  }
  sender.send(std::move(message), owners);
  for (const FileFrame& loaded : frames) progress.add(loaded.frame, loaded.data.size());
}

std::uint64_t replay(const FileSeries& files, const StartMessage& start, std::size_t frames_per_message,
                     Sender& sender, Progress& progress) {
  if (sender.protocol() == Protocol::native && start.detector &&
      std::ranges::count(start.detector->mask, 1) > 0) {
    log_warning(
        "the native protocol does not carry the file's pixel mask: name it as the config's mask, or "
        "send with --protocol stream_v2");
  }
  FrameGroup group = load_group(files, 0, frames_per_message, sender.protocol());
  sender.send(start);
  std::uint64_t length = 0;
  for (bool more = true; more && !interrupted();) {
    more = group.end < files.size();
    std::future<FrameGroup> next = std::async(std::launch::async, load_group, std::cref(files), group.end,
                                              size_after(group, frames_per_message), sender.protocol());
    for (std::span<const FileFrame> rest = group.frames; !rest.empty() && !interrupted();) {
      const auto frames = rest.first(std::min(frames_per_message, rest.size()));
      send_loaded(sender, start.series, frames, progress);
      length = frames.back().frame.id + 1;
      rest = rest.subspan(frames.size());
    }
    group = next.get();
  }
  if (!interrupted()) length = files.length();
  sender.send(EndMessage{start.series, length});
  return length;
}

}  // namespace scatterd
