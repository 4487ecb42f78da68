// An HTTP route, apart from the server that carries it. proto/openapi.json describes each.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

namespace scatterd {

inline constexpr const char* plain_text = "text/plain; charset=utf-8";
inline constexpr const char* json_text = "application/json";

/// A route may throw one, too.
struct Reply {
  int status;
  std::string body;
  const char* type = plain_text;
};

/// Bounds the requests that hold a thread while they wait for something.
class WaitingRoom {
 public:
  explicit WaitingRoom(int seats) : seats_(seats) {}

  /// Runs `wait` on a seat. Throws a Reply if none is free.
  void seated(const std::function<void()>& wait);

  /// Those who wait should give up.
  void close() { closed_ = true; }
  bool is_closed() const { return closed_; }

 private:
  const int seats_;
  std::atomic<int> taken_ = 0;
  std::atomic<bool> closed_ = false;
};

struct Request {
  std::string path;
  std::multimap<std::string, std::string> query;
  std::string body;
  WaitingRoom& room;

  std::string text(const std::string& name) const;  ///< Of the query; empty if it is absent.

  /// Throws a Reply unless it is absent or a number from 0 to `most`.
  double number(const std::string& name, double if_absent, double most) const;

  /// Asks `is_done(seconds)`, which may wait that long, until it is or the query's `wait` has passed.
  void wait_until(const std::function<bool(double)>& is_done) const;
};

/// Any method but GET changes something, and so needs the token. An InputError gives status 400.
struct Route {
  std::string method;
  std::string path;  ///< With a `*` at its end, it stands for all that start so.
  std::function<Reply(const Request&)> answer;
};

}  // namespace scatterd
