#include "tools/scatter/reduce/rank.hpp"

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

/// What the first launcher that has set its variables says.
struct Launch {
  std::string_view index, count;
  const char* on_node_variable;
};

std::optional<Launch> launch() {
  for (const LauncherVariables& names : launchers) {
    const char *index = std::getenv(names.index), *count = std::getenv(names.count);
    if (index != nullptr && count != nullptr) return Launch{index, count, names.on_node};
  }
  return std::nullopt;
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
  const std::optional<Launch> task = launch();
  if (!task) return std::nullopt;
  Rank rank = checked_rank(task->index, task->count);
  // srun --mpi=pmi2 sets only SLURM_LOCALID.
  for (const char* name : {"SLURM_LOCALID", task->on_node_variable}) {
    if (const char* text = std::getenv(name))
      rank.on_node = static_cast<std::uint32_t>(whole_number(text, name));
  }
  return rank;
}

bool is_one_of_several_tasks() {
  const std::optional<Launch> task = launch();
  return task && task->count != "1";
}

}  // namespace scatterd
