#pragma once

#include <memory>

#include "network/connection.hpp"
#include "network/socket.hpp"

namespace fencepost::sim::detail {

/// The states and error numbers of a Linux TCP socket.
class tcp_socket final : public socket, private scheduled {
 public:
  tcp_socket(machine& home, bool is_v6) : socket{home, SOCK_STREAM, is_v6} {}
  ~tcp_socket() override;

  [[nodiscard]] std::uint32_t readiness() const override;
  syscall_result connect(endpoint to) override;
  syscall_result listen(int backlog) override;
  syscall_result accept(endpoint& from) override;
  syscall_result shutdown(int how) override;
  syscall_result send(buffers from, int flags, const endpoint* to) override;
  syscall_result receive(buffers into, int flags, msghdr& message) override;
  [[nodiscard]] syscall_result available() const override {
    if (state_ == state::listening) return -EINVAL;
    return end_ != nullptr ? static_cast<syscall_result>(end_->readable()) : 0;
  }
  [[nodiscard]] bool listening() const override { return state_ == state::listening; }
  [[nodiscard]] std::optional<endpoint> peer() const override;

  // From the network.
  static bool backlog_full(const connection_end& dialled);
  static bool accept_connection(connection_end& dialled);
  void on_connected();
  void on_close();
  void on_reset();

  /// Something of this connection is held up, so a handshake may have to time out.
  void on_delay();

 private:
  enum class state : std::uint8_t { fresh, listening, connecting, open, broken };

  static tcp_socket* listener_for(const connection_end& dialled);
  void fire() override;
  /// Once both sides have shut down, only unread bytes are left of a connection.
  [[nodiscard]] bool connected() const { return state_ == state::open && !(write_closed_ && peer_closed_); }

  void break_with(int code);

  // Keep-alive probes and `TCP_USER_TIMEOUT`. The one timer serves them once the handshake is over.
  void options_changed() override;
  void watch_peer();
  void probe_peer();

  state state_ = state::fresh;
  connection_end* end_ = nullptr;
  bool read_closed_ = false;
  bool write_closed_ = false;
  bool peer_closed_ = false;
  bool connect_reported_ = false;
  bool watches_peer_ = false;
  int probes_missed_ = 0;
  duration last_probe_{};
  std::size_t backlog_limit_ = 0;
  fifo<std::unique_ptr<tcp_socket>> backlog_;
};

}  // namespace fencepost::sim::detail
