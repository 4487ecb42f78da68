#include <sysexits.h>
#include <systemd/sd-daemon.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <future>

#include "daemon/base/descriptor.hpp"
#include "daemon/base/interrupt.hpp"
#include "daemon/base/log.hpp"
#include "daemon/base/opencl/choice.hpp"
#include "daemon/base/passing_fault.hpp"
#include "daemon/config/detectors.hpp"
#include "daemon/formats/hdf5/handle.hpp"
#include "daemon/service/check.hpp"
#include "daemon/service/reload_signal.hpp"
#include "daemon/service/service.hpp"
#include "daemon/service/watchdog.hpp"
#include "proto/text.hpp"
#include "scatterd/errors.hpp"
#include "scatterd/version.hpp"

namespace scatterd {
namespace {

/// Sends the status line and the watchdog's ping. Sending can block, so nothing is sent without need.
void report_to_systemd(Service& service, std::vector<Watchdog>& watchdogs, std::string& last_line) {
  const Status status = service.control().status();
  const std::string trouble = service.control().trouble();
  const Totals& frames = status.frames;
  bool healthy = true;
  for (std::size_t i = 0; i < watchdogs.size(); ++i)
    healthy &= watchdogs[i].is_healthy(service.engine(i).status());
  if (!healthy) log_error("the pipeline hangs, so the watchdog is no longer fed");
  const std::string line =
      fmt::format("{}STATUS={} frames done, {} missing, {} corrupt, {} shed; {} series open{}",
                  healthy ? "WATCHDOG=1\n" : "", frames.done, frames.missing, frames.corrupt, frames.shed,
                  status.open_series.size(), trouble.empty() ? "" : "; " + quoted_text(trouble));
  if (std::exchange(last_line, line) != line || sd_watchdog_enabled(0, nullptr) > 0)
    sd_notify(0, line.c_str());
}

/// Tells systemd that the daemon is ready again even if the reload fails, since the former config goes on.
void reload(Control& control, const std::set<pid_t>& askers) {
  sd_notify(0, "RELOADING=1");
  bool is_accepted = true;
  try {
    control.reload();
  } catch (const InputError&) {  // Control has put it in the log and the stats.
    is_accepted = false;
  }
  sd_notify(0, "READY=1");
  for (const pid_t asker : askers) answer_reload(asker, is_accepted);
}

int serve(const Config& config, const std::string& path) {
  std::vector<Watchdog> watchdogs;
  for (const Config& detector : detectors_of(config)) {
    if (detector.inputs.empty())
      throw InputError("{} has no `inputs`; to reduce files, use `scatter reduce`",
                       detector.detector.empty() ? "the config" : detector.detector);
    watchdogs.emplace_back(detector);
  }
  catch_interrupts(SecondInterrupt::ignored, {SIGHUP, SIGPIPE, SIGXFSZ});
  raise_descriptor_limit();
  Service service(config, nullptr, std::filesystem::absolute(path));
  log_info("{} is ready", config.name);
  sd_notify(0, "READY=1");

  std::string status_line;
  std::future<void> reloading;
  bool reload_due = false;
  for (std::uint64_t round = 0; service.failure().empty(); ++round) {
    if (round % 20 == 0) report_to_systemd(service, watchdogs, status_line);
    reload_due |= wait_for_signal(SIGHUP, std::chrono::milliseconds(100));
    if (interrupted()) break;
    const bool busy = reloading.valid() && reloading.wait_for(Clock::duration()) != std::future_status::ready;
    if (!busy && std::exchange(reload_due, false))
      reloading = std::async(std::launch::async, reload, std::ref(service.control()), take_askers());
    service.tick();
  }
  log_info("draining");
  if (reloading.valid()) reloading.wait();
  sd_notify(0, "STOPPING=1");
  service.drain();
  if (!service.failure().empty()) std::_Exit(EXIT_FAILURE);  // Releasing a lost device can hang.
  log_info("stopped");
  return EXIT_SUCCESS;
}

int run(int argc, char** argv) {
  CLI::App app("Reduces X-ray detector frames from ZeroMQ on a GPU, and publishes and writes the results.",
               "scatterd");
  app.set_version_flag("--version", std::string("scatterd ") + library_version);
  std::string path;
  bool check = false;
  bool list = false;
  CLI::Option* config_option = app.add_option("-c,--config", path, "The JSON config")->type_name("FILE");
  app.add_flag("--check", check, "Validate the config and the files that it names, and exit")
      ->needs(config_option);
  app.add_flag("--list-devices", list, "List the OpenCL devices and exit");
  pid_t to_reload = 0;
  app.add_option("--reload", to_reload, "Make the daemon with this process id reload, and fail if it refuses")
      ->type_name("PID")
      ->check(CLI::PositiveNumber);
  CLI11_PARSE(app, argc, argv);
  if (to_reload != 0) {
    ask_for_reload(to_reload);
    return EXIT_SUCCESS;
  }
  if (list) {
    fmt::print("{}", describe(list_devices()));
    return EXIT_SUCCESS;
  }
  if (path.empty()) return app.exit(CLI::RequiredError("--config"));

  const Config config = read_config(path);
  if (!check) return serve(config, path);
  check_files(config);
  fmt::print("{} is valid\n", path);
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace scatterd

int main(int argc, char** argv) {
  try {
    scatterd::h5::keep_own_locking();
    scatterd::start_logging();
    return scatterd::run(argc, argv);
  } catch (const scatterd::PassingFault& error) {
    std::fprintf(stderr, "scatterd: %s\n", error.what());
    return std::getenv("NOTIFY_SOCKET") != nullptr ? EX_TEMPFAIL : EX_CONFIG;  // systemd then tries again.
  } catch (const scatterd::InputError& error) {
    std::fprintf(stderr, "scatterd: %s\n", error.what());
    return EX_CONFIG;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "scatterd: %s\n", error.what());
    return EXIT_FAILURE;
  }
}
