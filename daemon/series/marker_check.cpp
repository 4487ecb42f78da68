#include "daemon/series/marker_check.hpp"

#include <bitset>

#include "daemon/base/bytes.hpp"
#include "daemon/base/log.hpp"
#include "proto/codecs/codecs.hpp"

namespace scatterd {
namespace {

/// Detectors have a few markers, such as -1 and -2. More negative values than this are counts.
constexpr std::size_t most_markers = 4;

void check(const FrameFormat& format, Bytes encoded) {
  const std::vector<std::uint8_t> pixels = decode_frame(format, encoded);
  std::size_t negative = 0;
  std::bitset<256> lowest_bytes;
  with_type(format.dtype, [&]<class T>(T) {
    for (std::size_t at = 0; at < pixels.size(); at += sizeof(T)) {
      if (!std::is_signed_v<T> || load<T>(&pixels[at]) >= T()) continue;
      ++negative;
      lowest_bytes.set(pixels[at]);
    }
  });
  if (lowest_bytes.count() <= most_markers) return;
  log_warning(
      "{} pixels of a frame have many different negative values, and are left out as markers; if they are "
      "data, set corrections.invalid_markers to false",
      negative);
}

}  // namespace

void MarkerCheck::offer(const FrameFormat& format, const Validity& validity, Bytes encoded) {
  const bool is_signed =
      format.dtype == Dtype::int8 || format.dtype == Dtype::int16 || format.dtype == Dtype::int32;
  if (!is_signed || !validity.markers || validity.underload) return;
  Clock::time_point due = due_;
  const Clock::time_point now = Clock::now();
  if (now < due || !due_.compare_exchange_strong(due, now + std::chrono::minutes(1))) return;
  // A corrupt frame throws, which ends only this job. The ledger has its cause.
  background_.start([format, copy = std::vector(encoded.begin(), encoded.end())] { check(format, copy); });
}

}  // namespace scatterd
