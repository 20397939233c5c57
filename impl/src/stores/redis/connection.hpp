#pragma once

#include <boost/asio/any_io_executor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <deque>
#include <functional>
#include <optional>

#include "common/wakeup.hpp"
#include "stores/redis/handshake.hpp"

namespace fencepost::detail::redis {

struct connection_settings {
  boost::asio::any_io_executor executor;
  address server;
  duration command_timeout{};
};

/// One pipelined connection, opened on demand. It keeps the `io_context` busy only while something is awaited.
/// Thread-safe.
class connection : public std::enable_shared_from_this<connection> {
 public:
  struct request {
    std::string bytes;
    deadline since;
    deadline by;
    bool sent = false;
    std::optional<store_result<reply>> answer;  ///< Set before `changed` is notified. An error reply is an error.
    wakeup changed;
  };

  /// Gets each published message, and null when the connection is lost. It is called with the connection locked.
  using listener = std::function<void(const redisReply*)>;

  explicit connection(connection_settings settings, listener on_message = {});
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  virtual ~connection() = default;

  /// Sends a command at most once, and never after this call has ended.
  virtual awaitable<store_result<reply>> call(std::string command, deadline by);

  /// Sends a command whose answer is there once that of a later `call` is.
  std::shared_ptr<request> submit(std::string command, deadline by);

  /// Whether to read while no reply is due, as a subscriber must.
  void listen(bool on);

  /// Drops the socket and fails what waits on it. The next command opens another.
  void close(std::string_view why);

 protected:
  /// Forgets a request whose caller has left. The mutex is held.
  virtual void abandon(const std::shared_ptr<request>& left);

  /// Drops the socket once it has owed an answer for `command_timeout`. The mutex is held.
  virtual void distrust_silence();

  std::deque<std::shared_ptr<request>> awaited_;

 private:
  struct wire;
  class patience;

  template <class Step>
  auto then(Step step);

  void open();
  void connect_next();
  void greet();
  void flush();
  void enqueue(std::string_view bytes);
  void drop_wire();
  [[nodiscard]] std::string target() const;
  void write();
  void read();
  void receive(std::size_t size);
  void deliver(reply value);
  void fail(const store_error& cause);
  void fail(std::string_view why);

  connection_settings settings_;
  handshake handshake_{settings_.server};
  listener on_message_;
  std::mutex mutex_;
  std::shared_ptr<wire> wire_;
  std::deque<std::shared_ptr<request>> queued_;
  bool listening_ = false;
};

}  // namespace fencepost::detail::redis
