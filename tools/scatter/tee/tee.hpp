// Forwards a detector's stream to its writer without loss, with a copy that may lose messages.
#pragma once

#include "scatterd/config.hpp"

namespace scatterd {

struct TeeOptions {
  Endpoint detector, writer, copy;
  std::size_t writer_bytes = 0;  ///< With this much waiting for the writer, the detector is held back.
  std::size_t copy_bytes = 0;    ///< With this much waiting for the copy, its oldest frames are dropped.
  double drain_s = 0;            ///< The longest wait, once stopped, for the stream and then for the writer.
  /// These replace `copy`. Each gets some of the frames, and every start and end. Without a `writer` they
  /// take its place, and lose nothing.
  std::vector<Endpoint> shards;
};

/// Runs until SIGTERM or SIGINT, reporting to systemd. Call it before starting any thread. Returns false if
/// the writer may have lost messages at the stop. Throws InputError for an address that it cannot use.
bool run_tee(const TeeOptions& options);

}  // namespace scatterd
