// HTTP routes, independent of the server library. proto/openapi.json describes each route.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <string>

namespace scatterd {

inline constexpr const char* plain_text = "text/plain; charset=utf-8";
inline constexpr const char* json_text = "application/json";
inline constexpr const char* binary_data = "application/octet-stream";

/// A route returns its reply, or throws it to refuse a request.
struct Reply {
  int status;
  std::string body;
  const char* type = plain_text;
  std::map<std::string, std::string> headers;  ///< These replace the usual ones of their names.
};

/// Bounds the requests that hold a thread while they wait for something.
class WaitingRoom {
 public:
  explicit WaitingRoom(int seats) : seats_(seats) {}

  /// Runs `wait`. Throws a Reply with status 429 if as many requests as there are seats are waiting already.
  void seated(const std::function<void()>& wait);

  /// Tells the waiting requests to give up.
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
  std::function<bool()> has_client_left;

  /// Returns a query parameter, or an empty string if it is absent.
  std::string text(const std::string& name) const;

  /// Returns a query parameter. Throws a Reply unless it is absent or a number from 0 to `most`.
  double number(const std::string& name, double if_absent, double most) const;

  /// Calls `is_done(seconds)`, which may block that long, until it is true, the query's `wait` is over, or
  /// the client has left.
  void wait_until(const std::function<bool(double)>& is_done) const;
};

/// Any method but GET changes something, and so needs the token. An InputError gives status 400.
struct HttpRoute {
  std::string method;
  std::string path;  ///< A final `*` matches any rest of a path.
  std::function<Reply(const Request&)> answer;
};

}  // namespace scatterd
