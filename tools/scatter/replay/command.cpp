#include "daemon/base/interrupt.hpp"
#include "tools/scatter/replay/watch.hpp"
#include "tools/scatter/sending.hpp"

namespace scatterd {
namespace {

struct SendArguments {
  std::vector<std::string> files;
  FileSeriesOptions reading;
  std::string folder;
  WatchOptions watching;
  SendingArguments sending;
};

int send_files(const SendArguments& given) {
  const FileSeries files(given.files, given.reading);
  const StartMessage start = files.start_message(given.sending.series);
  SenderOptions options = given.sending.sender_options();
  options.names.channel = given.reading.channel;
  options.names.values = files.values().names();
  if (!given.reading.value_sources.empty() && options.protocol != Protocol::native)
    throw InputError("only the native protocol carries what --value gives");
  Sender sender(options);
  Progress progress("sent", files.size());
  catch_interrupts();
  const std::uint64_t length = replay(files, start, given.sending.frames_per_message, sender, progress);
  sender.finish();
  fmt::print("{}\n", progress.summary());
  if (const std::string rows = progress.missing_rows(length); !rows.empty())
    fmt::print("missing rows: {}\n", rows);
  if (progress.corrupt() > 0)
    throw InputError("{} of the frames could not be read, and went as corrupt", progress.corrupt());
  if (length < files.length()) throw std::runtime_error("interrupted");
  return 0;
}

int watch_folder(const SendArguments& given) {
  if (!given.sending.series.empty())
    throw InputError("with --watch the files name their series, so --series cannot be given");
  if (!given.reading.value_sources.empty()) throw InputError("--value is for files, not for --watch");
  WatchOptions options = given.watching;
  options.folder = given.folder;
  Sender sender(given.sending.sender_options());
  Progress progress("sent", std::nullopt);
  catch_interrupts();
  Watcher(options, sender, progress).run();
  sender.finish();
  fmt::print("{}\n", progress.summary());
  if (progress.corrupt() > 0)
    fmt::print("{} of them could not be read, and went as corrupt\n", progress.corrupt());
  return 0;
}

Command make() {
  const auto given = std::make_shared<SendArguments>();
  std::vector<Argument> own = reading_arguments(given->files, given->reading, false);
  own.insert(
      own.end(),
      {value_argument(given->reading),
       {"--watch", &given->folder, "Send each file of this folder once it is complete, until interrupted"},
       {"--new-only", &given->watching.new_only, "With --watch: pass over the files that are there already"},
       {"--poll", &given->watching.poll_s, "With --watch: seconds between looks"},
       {"--idle", &given->watching.idle_s, "With --watch: seconds without a new file that end a series"}});
  return {given->sending.after(own), [given] {
            if (given->files.empty() == given->folder.empty())
              throw InputError("give either files or --watch FOLDER");
            return given->folder.empty() ? send_files(*given) : watch_folder(*given);
          }};
}

const Subcommand registered("send", "Send files to a daemon, as a detector would", make);

}  // namespace
}  // namespace scatterd
