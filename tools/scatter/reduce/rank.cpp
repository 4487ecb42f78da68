#include "tools/scatter/reduce/rank.hpp"

#include <algorithm>
#include <cstdlib>

#include "daemon/formats/stack.hpp"
#include "proto/text.hpp"

namespace scatterd {
namespace {

constexpr std::uint64_t max_ranks = 100'000;

struct LauncherVariables {
  const char *index, *count, *on_node;
};

// mpirun comes first, since it may run within a Slurm step. SLURM_NTASKS is not used, because it is
// also set in a batch script that runs as one task.
constexpr LauncherVariables launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"}};

const LauncherVariables* launcher() {
  const LauncherVariables* found = std::ranges::find_if(launchers, [](const LauncherVariables& names) {
    return std::getenv(names.index) && std::getenv(names.count);
  });
  return found == std::end(launchers) ? nullptr : found;
}

Rank checked_rank(std::string_view index_text, std::string_view count_text) {
  const std::uint64_t index = whole_number(trimmed(index_text), "the rank");
  const std::uint64_t count = whole_number(trimmed(count_text), "the number of ranks");
  if (index >= count || count > max_ranks)
    throw InputError("rank {} of {}: ranks count from 0, and there are at most {}", index, count, max_ranks);
  return {static_cast<std::uint32_t>(index), static_cast<std::uint32_t>(count)};
}

}  // namespace

Rank parse_rank(std::string_view text) {
  const std::size_t slash = text.find('/');
  if (slash == std::string_view::npos) throw InputError("a rank is like 0/4, not {}", quoted_text(text));
  return checked_rank(text.substr(0, slash), text.substr(slash + 1));
}

std::optional<Rank> launchers_rank() {
  const LauncherVariables* names = launcher();
  if (names == nullptr) return std::nullopt;
  Rank rank = checked_rank(std::getenv(names->index), std::getenv(names->count));
  for (const char* name : {"SLURM_LOCALID", names->on_node}) {  // srun --mpi=pmi2 sets only SLURM_LOCALID.
    if (const char* text = std::getenv(name))
      rank.on_node = static_cast<std::uint32_t>(whole_number(text, name));
  }
  return rank;
}

bool is_one_of_several_tasks() {
  const LauncherVariables* names = launcher();
  return names != nullptr && std::string_view(std::getenv(names->count)) != "1";
}

}  // namespace scatterd
