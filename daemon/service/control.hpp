#pragma once

#include <mutex>

#include "daemon/base/job_thread.hpp"
#include "daemon/service/http/route.hpp"
#include "scatterd/engine.hpp"

namespace scatterd {

/// What operators and scripts can do to a running engine. As a StatusSource it adds what came of that. Any
/// thread may use it.
class Control final : public StatusSource {
 public:
  /// `file` is the engine's config.
  Control(Engine& engine, std::filesystem::path file) : engine_(engine), file_(std::move(file)) {}

  /// These log their outcome. They throw InputError if they are refused, and then nothing has changed.
  Reloaded reload();
  Reloaded replace_config(const std::string& text);  ///< The file too, if that can be written.

  /// Waits for a reload that is under way, and refuses any later one.
  void close();

  std::vector<Route> routes();

  Status status() const override;
  std::string trouble() const override { return engine_.trouble(); }
  std::optional<SeriesStatus> series(const std::string& name, double wait_s) const override {
    return engine_.series(name, wait_s);
  }

 private:
  Reloaded attempt(const std::function<Reloaded()>& change);
  void name_next_file(const std::string& body);
  Reply next_file(const Request& request) const;

  Engine& engine_;
  const std::filesystem::path file_;
  std::mutex changing_;
  bool closed_ = false;
  mutable std::mutex mutex_;
  std::string error_;
  JobThread reloader_, lister_;
};

}  // namespace scatterd
