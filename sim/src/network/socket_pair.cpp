#include "network/socket_pair.hpp"

#include <algorithm>

#include "kernel/kernel.hpp"

namespace fencepost::sim::detail {

std::array<std::unique_ptr<descriptor>, 2> paired_socket::open(machine& home, int socket_type) {
  auto first = std::make_unique<paired_socket>(home, socket_type);
  auto second = std::make_unique<paired_socket>(home, socket_type);
  first->other_ = second.get();
  second->other_ = first.get();
  return {std::move(first), std::move(second)};
}

paired_socket::~paired_socket() {
  if (other_ == nullptr) return;
  other_->other_ = nullptr;
  if (type == SOCK_DGRAM) return;
  other_->read_closed_ = other_->write_closed_ = true;
  if (!bytes_.empty() || !sizes_.empty()) other_->error = ECONNRESET;
  other_->notify(other_->readiness());
}

std::size_t paired_socket::room() const {
  const std::size_t capacity = owner.world.options.buffer_size;
  return capacity - (other_ != nullptr ? std::min(capacity, other_->bytes_.size() + other_->sizes_.size()) : 0);
}

std::uint32_t paired_socket::readiness() const {
  std::uint32_t conditions = 0;
  if (error != 0) conditions |= EPOLLERR;
  if (!bytes_.empty() || !sizes_.empty()) conditions |= EPOLLIN;
  if (read_closed_) conditions |= EPOLLIN | EPOLLRDHUP;
  if (read_closed_ && write_closed_) conditions |= EPOLLHUP;
  if (room() > 0) conditions |= EPOLLOUT;
  return conditions;
}

syscall_result paired_socket::available() const {
  return static_cast<syscall_result>(type == SOCK_DGRAM && !sizes_.empty() ? sizes_.front() : bytes_.size());
}

syscall_result paired_socket::shutdown(int how) {
  read_closed_ |= how != SHUT_WR;
  write_closed_ |= how != SHUT_RD;
  notify(EPOLLHUP);
  if (other_ == nullptr || type == SOCK_DGRAM) return 0;
  other_->write_closed_ |= read_closed_;
  other_->read_closed_ |= write_closed_;
  other_->notify(EPOLLHUP);
  return 0;
}

syscall_result paired_socket::send(buffers from, int flags, const endpoint* to) {
  if ((flags & MSG_OOB) != 0) return owner.refuse("send with MSG_OOB");
  if (to != nullptr) return type == SOCK_STREAM ? -EISCONN : -EINVAL;
  if (type == SOCK_SEQPACKET && error != 0) return take_error();
  if (write_closed_ || (other_ != nullptr && other_->read_closed_)) return -EPIPE;
  if (other_ == nullptr) return std::exchange(refusal_told_, true) ? -ENOTCONN : -ECONNREFUSED;
  const std::size_t offered = total_size(from);
  if (type == SOCK_STREAM && offered == 0) return 0;
  if (type != SOCK_STREAM && offered > owner.world.options.buffer_size) return -EMSGSIZE;
  if (room() == 0) return -EAGAIN;
  const std::size_t size = type == SOCK_STREAM ? std::min(offered, room()) : offered;
  gather(from, size, other_->bytes_.tail());
  if (type != SOCK_STREAM) other_->sizes_.tail().push_back(size);
  other_->notify(EPOLLIN);
  return static_cast<syscall_result>(size);
}

syscall_result paired_socket::receive(buffers into, int flags, msghdr& message) {
  message.msg_namelen = 0;
  if (error != 0 && (type != SOCK_STREAM || bytes_.empty())) return take_error();
  if (bytes_.empty() && sizes_.empty()) return read_closed_ && type != SOCK_DGRAM ? 0 : -EAGAIN;
  const std::size_t whole = type == SOCK_STREAM ? bytes_.size() : sizes_.front();
  const std::size_t size = whole == 0 ? 0 : scatter({&bytes_.front(), whole}, into);
  const bool cut = type != SOCK_STREAM && size < whole;
  if (cut) message.msg_flags |= MSG_TRUNC;
  if ((flags & MSG_PEEK) == 0) {
    bytes_.pop(cut ? whole : size);
    if (type != SOCK_STREAM) sizes_.pop();
    if (other_ != nullptr) other_->notify(EPOLLOUT);
  }
  return static_cast<syscall_result>(cut && (flags & MSG_TRUNC) != 0 ? whole : size);
}

}  // namespace fencepost::sim::detail
