#include "daemon/outputs/nexus/writer.hpp"

#include <unistd.h>

#include "daemon/base/former_folders.hpp"
#include "daemon/base/passing_fault.hpp"
#include "daemon/config/memory_budget.hpp"
#include "daemon/outputs/nexus/recover.hpp"
#include "daemon/outputs/nexus/series_file.hpp"

namespace scatterd {
namespace {

class Writer final : public ResultSink {
 public:
  Writer(const Config& config, Profile& profile)
      : is_daemon_(!config.inputs.empty()),
        profile_(profile),
        budget_{MemoryBudget(config.limits).writer_pages()} {
    recover_once(config.write.value().directory);
  }

  void opened(const std::shared_ptr<const Series>& series) override {
    const auto start = Clock::now();
    const std::filesystem::path& directory = series->config->write.value().directory;
    recover_once(directory);
    files_.try_emplace(series.get(), series, *series->config, directory, budget_);
    profile_.record_since("open file", start);
  }

  void reduced(const SeriesResults& results) override {
    const auto start = Clock::now();
    files_.at(results.series.get()).put(results);
    profile_.record_since("write", start);
  }

  void derived(const std::shared_ptr<const Series>& series, const DerivedResult& derived) override {
    if (!derived.group.empty()) files_.at(series.get()).put(derived);
  }

  void closed(const std::shared_ptr<const Series>& series, const SeriesEnd& end) override {
    const auto start = Clock::now();
    files_.at(series.get()).close(end);
    profile_.record_since("close file", start);
    files_.erase(series.get());
    forget_finished_folders(series->config->write.value().directory);
  }

  void tick() override {
    for (auto& [series, file] : files_) file.flush_if_due();
    for (auto& [directory, recovery] : recoveries_) recovery.try_again();
  }

 private:
  void recover_once(const std::filesystem::path& directory) {
    if (!is_daemon_ || recoveries_.contains(directory)) return;
    for (const std::filesystem::path& folder : with_former_folders(directory))
      recoveries_.try_emplace(folder, folder);
  }

  bool is_daemon_;
  Profile& profile_;
  PageBudget budget_;
  std::map<std::filesystem::path, FolderRecovery> recoveries_;
  std::map<const Series*, SeriesFile> files_;
};

}  // namespace

void prepare_output_folder(const std::filesystem::path& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (!error && access(directory.c_str(), W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw PassingFault("cannot write into the folder {}: {}", directory.string(), error.message());
}

std::unique_ptr<ResultSink> make_writer(const Config& config, Profile& profile) {
  if (!config.write) throw std::logic_error("the config has no write section");
  prepare_output_folder(config.write->directory);
  return std::make_unique<Writer>(config, profile);
}

}  // namespace scatterd
