// Sends files as a detector would.
#pragma once

#include "tools/scatter/files/file_series.hpp"
#include "tools/scatter/progress.hpp"
#include "tools/scatter/replay/sender.hpp"

namespace scatterd {

/// Reads a frame's data into memory, in a format that `protocol` carries, and points `frame.data` to it. A
/// frame that cannot be read is marked as corrupt; one that the protocol has no format for throws InputError.
void load_for(Protocol protocol, FileFrame& frame);

/// Sends loaded frames as one message, and counts them. A detector's protocol cannot say why a frame is
/// corrupt, so it is sent without data, which the daemon also counts as corrupt.
void send_loaded(Sender& sender, const std::string& series, std::span<const FileFrame> frames,
                 Progress& progress);

/// Sends all of `files` between `start` and an end message, reading ahead on several threads. It stops early
/// once the process is `interrupted`, and returns the length that the end message had.
std::uint64_t replay(const FileSeries& files, const StartMessage& start, std::size_t frames_per_message,
                     Sender& sender, Progress& progress);

}  // namespace scatterd
