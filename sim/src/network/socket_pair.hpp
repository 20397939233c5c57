#pragma once

#include <array>

#include "network/fifo.hpp"
#include "network/socket.hpp"

namespace fencepost::sim::detail {

/// One end of what `socketpair` gives: a stream, datagrams, or datagrams in sequence.
class paired_socket final : public socket {
 public:
  static std::array<std::unique_ptr<descriptor>, 2> open(machine& home, int socket_type);

  paired_socket(machine& home, int socket_type) : socket{home, socket_type, false} {}
  ~paired_socket() override;

  [[nodiscard]] int family() const override { return AF_UNIX; }
  [[nodiscard]] std::uint32_t readiness() const override;
  syscall_result connect(endpoint /*to*/) override { return -EINVAL; }
  syscall_result listen(int /*backlog*/) override { return type == SOCK_DGRAM ? -EOPNOTSUPP : -EINVAL; }
  syscall_result accept(endpoint& /*from*/) override { return listen(0); }
  syscall_result shutdown(int how) override;
  syscall_result send(buffers from, int flags, const endpoint* to) override;
  syscall_result receive(buffers into, int flags, msghdr& message) override;
  [[nodiscard]] syscall_result available() const override;
  [[nodiscard]] std::optional<endpoint> peer() const override { return endpoint{}; }

 private:
  [[nodiscard]] std::size_t room() const;

  paired_socket* other_ = nullptr;
  fifo<char> bytes_;
  fifo<std::size_t> sizes_;  ///< Of the messages in `bytes_`, unless it is a stream.
  bool read_closed_ = false;
  bool write_closed_ = false;
  bool refusal_told_ = false;
};

}  // namespace fencepost::sim::detail
