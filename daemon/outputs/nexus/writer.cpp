#include "daemon/outputs/nexus/writer.hpp"

#include <unistd.h>

#include "daemon/config/memory_budget.hpp"
#include "daemon/outputs/nexus/recover.hpp"
#include "daemon/outputs/nexus/series_file.hpp"
#include "scatterd/errors.hpp"

namespace scatterd {
namespace {

class Writer final : public ResultSink {
 public:
  Writer(const Config& config, std::filesystem::path directory, Profile& profile)
      : directory_(std::move(directory)),
        profile_(profile),
        budget_{MemoryBudget(config.limits).writer_pages()} {
    if (!config.inputs.empty()) recovery_.emplace(directory_);
  }

  void opened(const std::shared_ptr<const Series>& series) override {
    const auto start = Clock::now();
    files_.try_emplace(series.get(), series, *series->config, directory_, budget_);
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
  }

  void tick() override {
    for (auto& [series, file] : files_) file.flush_if_due();
    if (recovery_) recovery_->try_again();
  }

 private:
  std::filesystem::path directory_;
  Profile& profile_;
  PageBudget budget_;
  std::optional<FolderRecovery> recovery_;
  std::map<const Series*, SeriesFile> files_;
};

}  // namespace

std::unique_ptr<ResultSink> make_writer(const Config& config, Profile& profile) {
  if (!config.write) throw std::logic_error("the config has no write section");
  const std::filesystem::path& directory = config.write->directory;
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  if (!error && access(directory.c_str(), W_OK | X_OK) != 0) error.assign(errno, std::generic_category());
  if (error) throw InputError("cannot write into the folder {}: {}", directory.string(), error.message());
  return std::make_unique<Writer>(config, directory, profile);
}

}  // namespace scatterd
