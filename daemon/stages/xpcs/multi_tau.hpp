#pragma once

#include <functional>
#include <map>

#include "daemon/base/opencl/queue.hpp"
#include "daemon/calibration/pixel_rule.hpp"
#include "daemon/stages/decode/dense_frames.hpp"
#include "daemon/stages/stream_front.hpp"
#include "daemon/stages/xpcs/lag_sums.hpp"

namespace scatterd {

/// So many series can be correlated at once.
inline constexpr std::size_t most_correlators = 2;

/// Gives the most memory that a correlator takes. Throws InputError if the regions have no pixel, or if it
/// would not fit the device.
std::size_t correlator_bytes(const XpcsConfig& config, const Regions& regions, const LimitsConfig& limits,
                             const DeviceInfo& device);

/// The live correlator of one series. It sorts frames by id into chunks of `channels` frames, and correlates
/// a chunk once it is complete or the frames it lacks are more than `xpcs.window` late.
class MultiTau {
 public:
  /// Called once a chunk's region sums are known, with its first frame id and a bit for each frame present.
  using OnChunk = std::function<void(std::uint64_t, std::uint32_t, const LagSums&)>;

  /// A frame's id, and its index in the DenseFrames.
  struct Member {
    std::uint64_t id;
    std::uint32_t index;
  };

  MultiTau(Queue& queue, const Regions& regions, const XpcsConfig& config);

  /// Begins a series.
  void start(OnChunk on_chunk);

  /// No id may be added twice. `frames` may be reused once this returns. Pixels that fail `rule` count as 0.
  void add(const DenseFrames& frames, const PixelRule& rule, std::span<const Member> members);

  /// Correlates the frames that still wait for earlier ones, and the incomplete last chunk of every level.
  void finish();

  G2 g2();
  const PixelBlocks& blocks() const { return sums_.blocks(); }
  std::uint64_t length() const { return length_; }  ///< The highest id, plus one.
  std::uint64_t used() const { return used_; }
  std::uint64_t late() const { return late_; }

 private:
  struct Chunk {
    Buffer values;
    std::uint32_t present = 0;
  };
  struct Level {
    Chunk before, chunk;
    std::uint64_t index = 0;  ///< The number of `chunk` within its level.
  };
  struct Report {
    std::size_t level;
    std::uint64_t index;
    std::uint32_t present;
  };
  struct Reports {
    Pinned sums;
    std::vector<Report> list;
  };

  Buffer take_buffer();
  void advance(bool to_the_end);
  void correlate(std::size_t level);
  void wait_for_reports();
  void add_arrived_reports();

  Queue& queue_;
  std::uint64_t window_;
  StreamFront front_;
  LagSums sums_;
  std::size_t cells_, report_bytes_;
  Buffer pixels_, first_of_cell_, cell_sums_;
  std::array<Reports, 2> reports_;
  /// Double buffering: the host adds up `arrived_` while the device fills `in_flight_`.
  Reports *in_flight_ = reports_.data(), *arrived_ = &reports_[1];
  std::vector<Level> levels_;
  std::map<std::uint64_t, Chunk> waiting_;
  std::vector<Buffer> spares_;
  OnChunk on_chunk_;
  std::uint64_t length_ = 0, used_ = 0, late_ = 0;
};

}  // namespace scatterd
