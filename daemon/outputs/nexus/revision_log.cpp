#include "daemon/outputs/nexus/revision_log.hpp"

#include "proto/json.hpp"

namespace scatterd {

RevisionLog::RevisionLog(const Node& entry, DatasetTable& per_frame, PageBudget& budget)
    : numbers_(per_frame.add(entry.open("ledger"), "revision", {hdf5_type<std::uint32_t>()})),
      lines_(entry.open("process"), "revisions", {.type = hdf5_type<std::uint8_t>(), .most_chunk_rows = 4096},
             budget) {}

void RevisionLog::note(std::uint64_t row, const ReductionInfo& info) {
  numbers_.put_value(row, info.revision);
  if (!logged_.insert(info.revision).second) return;
  const std::string line = dumped({{"revision", info.revision},
                                   {"config", info.config},
                                   {"poni", info.poni_text},
                                   {"checksums", info.checksums}}) +
                           '\n';
  lines_.put(std::exchange(bytes_, bytes_ + line.size()), bytes_of(line));
}

}  // namespace scatterd
