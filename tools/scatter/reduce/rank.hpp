// A process' place among those that share a job.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace scatterd {

struct Rank {
  std::uint32_t index = 0, count = 1;
  std::uint32_t on_node = 0;  ///< Its place among those on this machine.
};

/// "INDEX/COUNT". Throws InputError.
Rank parse_rank(std::string_view text);

/// What Open MPI, MPICH or Slurm's srun has put into the environment, if any has. Throws InputError.
std::optional<Rank> launchers_rank();

bool is_one_of_several_tasks();

}  // namespace scatterd
