#pragma once

#include <deque>
#include <mutex>

#include "daemon/base/job_thread.hpp"
#include "daemon/service/http/route.hpp"
#include "scatterd/time.hpp"

namespace scatterd {

/// Keeps any number of pages from taking the daemon's time. Their requests are answered one at a time.
///
/// What a person has asked for has `click` in its query. It gets half a core, and does not wait behind the
/// other requests, which get a tenth. Of those, the ones with `poll` share a reply if they ask the same at
/// about the same time.
class Throttle {
 public:
  /// Without `is_paced` nothing rests, which suits a program that does nothing but serve the page.
  explicit Throttle(bool is_paced = true) : is_paced_(is_paced) {}

  Reply pass(const Request& request, const std::function<Reply()>& answer);

 private:
  struct Lane {
    const int rest;  ///< After each job, it rests for so many times as long as that took.
    WaitingRoom room{6};
    std::mutex mutex;
    Clock::time_point rested;
  };
  struct Kept {
    std::string path;
    std::multimap<std::string, std::string> query;
    Clock::time_point made;
    Reply reply;
  };

  Reply paced(Lane& lane, const std::function<Reply()>& answer);
  Reply shared(const Request& request, const std::function<Reply()>& answer);

  const bool is_paced_;
  Lane polls_{9}, clicks_{1};
  std::deque<Kept> kept_;  ///< The mutex of `polls_` guards it.
  JobThread worker_;
};

}  // namespace scatterd
