// A process' place among those that share a job.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace scatterd {

struct Rank {
  std::uint32_t index = 0, count = 1;
  std::uint32_t on_node = 0;  ///< Its index among the ranks on this machine.
};

/// Parses "INDEX/COUNT". Throws InputError.
Rank parse_rank(std::string_view text);

/// Returns the rank that Open MPI, MPICH or srun has set in the environment, if any. Throws InputError.
std::optional<Rank> launchers_rank();

bool is_one_of_several_tasks();

}  // namespace scatterd
