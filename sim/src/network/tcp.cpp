#include "network/tcp.hpp"

#include <algorithm>

#include <netinet/in.h>
#include <netinet/tcp.h>
#include "kernel/kernel.hpp"

namespace fencepost::sim::detail {
namespace {

// Linux's default of six retries.
constexpr duration connect_timeout = std::chrono::seconds{127};

}  // namespace

tcp_socket::~tcp_socket() {
  owner.world.cancel(*this);
  for (; !backlog_.empty(); backlog_.pop()) {
    backlog_.front()->end_->send(segment_kind::reset);
    backlog_.front()->state_ = state::broken;
    backlog_.front().reset();
  }
  if (end_ == nullptr) return;
  if (connected() && (end_->readable() > 0 || resets_on_close())) {
    end_->send(segment_kind::reset);
  } else if (state_ == state::open && !write_closed_) {
    end_->send(segment_kind::close);
  }
  end_->detach();
}

std::uint32_t tcp_socket::readiness() const {
  const std::uint32_t failed = error != 0 ? std::uint32_t{EPOLLERR} : 0;
  switch (state_) {
    case state::fresh: return EPOLLOUT | EPOLLHUP;
    case state::listening: return backlog_.empty() ? 0 : std::uint32_t{EPOLLIN};
    case state::connecting: return 0;
    case state::broken: return EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLHUP | failed;
    case state::open: break;
  }
  std::uint32_t conditions = 0;
  const bool read_over = read_closed_ || peer_closed_;
  if (end_->readable() > 0) conditions |= EPOLLIN;
  if (read_over) conditions |= EPOLLIN | EPOLLRDHUP;
  if (write_closed_ || end_->writable()) conditions |= EPOLLOUT;
  if (read_over && write_closed_) conditions |= EPOLLHUP;
  return conditions;
}

std::optional<endpoint> tcp_socket::peer() const {
  return connected() ? std::optional{end_->other().address} : std::nullopt;
}

syscall_result tcp_socket::connect(endpoint to) {
  switch (state_) {
    case state::connecting: return -EALREADY;
    case state::listening: return -EISCONN;
    case state::open: return std::exchange(connect_reported_, true) ? -EISCONN : 0;
    case state::broken:
      if (error != 0) return take_error();
      std::exchange(end_, nullptr)->detach();
      read_closed_ = write_closed_ = peer_closed_ = connect_reported_ = false;
      state_ = state::fresh;
      break;
    case state::fresh: break;
  }
  machine* target = nullptr;
  if (const syscall_result result = prepare_route(to, target); result != 0) return result;
  local.address = source_for(to.address);
  end_ = &connection::open(owner, local, *target, to).client;
  end_->socket = this;
  state_ = state::connecting;
  return -EINPROGRESS;
}

syscall_result tcp_socket::listen(int backlog) {
  if (state_ != state::fresh && state_ != state::listening) return -EINVAL;
  if (local.port == 0) {
    if (const syscall_result result = bind(local); result != 0) return result;
  }
  if (conflicts(local)) return -EADDRINUSE;
  backlog_limit_ = static_cast<std::size_t>(backlog < 0 ? SOMAXCONN : std::min(backlog, SOMAXCONN));
  state_ = state::listening;
  return 0;
}

syscall_result tcp_socket::accept(endpoint& from) {
  if (state_ != state::listening) return -EINVAL;
  if (backlog_.empty()) return -EAGAIN;
  std::unique_ptr<tcp_socket> accepted = std::move(backlog_.front());
  backlog_.pop();
  from = accepted->end_->other().address;
  return owner.descriptors.add(std::move(accepted), false);
}

syscall_result tcp_socket::shutdown(int how) {
  if (state_ == state::listening) {
    if (how != SHUT_WR) state_ = state::fresh;
  } else if (!connected()) {
    return -ENOTCONN;
  } else {
    if (how != SHUT_WR) read_closed_ = true;
    if (how != SHUT_RD && !std::exchange(write_closed_, true)) end_->send(segment_kind::close);
  }
  notify(readiness());
  return 0;
}

syscall_result tcp_socket::send(buffers from, int flags, const endpoint* /*to*/) {
  if ((flags & MSG_OOB) != 0) return owner.refuse("send with MSG_OOB");
  if (error != 0) return take_error();
  if (state_ == state::connecting) return -EAGAIN;
  if (state_ != state::open || write_closed_) return -EPIPE;
  const syscall_result written = end_->write(from);
  if (watches_peer_) watch_peer();
  return written;
}

syscall_result tcp_socket::receive(buffers into, int flags, msghdr& message) {
  message.msg_namelen = 0;
  if (available() > 0) return static_cast<syscall_result>(end_->read(into, (flags & MSG_PEEK) != 0));
  if (peer_closed_) return 0;
  if (error != 0) return take_error();
  if (state_ == state::fresh || state_ == state::listening) return -ENOTCONN;
  return state_ == state::broken || read_closed_ ? 0 : -EAGAIN;
}

tcp_socket* tcp_socket::listener_for(const connection_end& dialled) {
  return static_cast<tcp_socket*>(bound_to(dialled.host, SOCK_STREAM, dialled.address, dialled.other().address));
}

bool tcp_socket::backlog_full(const connection_end& dialled) {
  const tcp_socket* listener = listener_for(dialled);
  return listener != nullptr && listener->backlog_.size() > listener->backlog_limit_;
}

bool tcp_socket::accept_connection(connection_end& dialled) {
  tcp_socket* listener = listener_for(dialled);
  if (listener == nullptr) return false;
  auto accepted = std::make_unique<tcp_socket>(dialled.host, listener->v6);
  accepted->state_ = state::open;
  accepted->connect_reported_ = true;
  accepted->local = dialled.address;
  accepted->end_ = &dialled;
  dialled.socket = accepted.get();
  accepted->options = listener->options;
  accepted->options_changed();
  listener->backlog_.tail().push_back(std::move(accepted));
  listener->notify(EPOLLIN);
  return true;
}

void tcp_socket::on_connected() {
  if (state_ != state::connecting) return;
  owner.world.cancel(*this);
  state_ = state::open;
  if (watches_peer_) watch_peer();
  notify(EPOLLOUT);
}

void tcp_socket::on_close() {
  peer_closed_ = true;
  notify(EPOLLIN | EPOLLRDHUP);
}

void tcp_socket::on_reset() {
  if (state_ == state::connecting) return break_with(ECONNREFUSED);
  if (state_ == state::open) break_with(peer_closed_ ? EPIPE : ECONNRESET);
}

void tcp_socket::on_delay() {
  if (state_ == state::connecting && !queued()) {
    const duration chosen = std::chrono::milliseconds{options.number(IPPROTO_TCP, TCP_USER_TIMEOUT)};
    owner.world.schedule(
        *this, owner.world.now() + (chosen > duration::zero() ? std::min(chosen, connect_timeout) : connect_timeout),
        owner.identity);
  }
}

void tcp_socket::fire() { return state_ == state::connecting ? break_with(ETIMEDOUT) : watch_peer(); }

void tcp_socket::options_changed() {
  watches_peer_ = options.is_on(SOL_SOCKET, SO_KEEPALIVE) || options.is_on(IPPROTO_TCP, TCP_USER_TIMEOUT);
  if (watches_peer_) watch_peer();
}

void tcp_socket::watch_peer() {
  using std::chrono::seconds;
  if (state_ != state::open) return;
  const duration now = owner.world.now();
  const duration patience = std::chrono::milliseconds{options.number(IPPROTO_TCP, TCP_USER_TIMEOUT)};
  const auto unacknowledged = end_->unacknowledged_since();
  duration due = forever;
  if (unacknowledged && patience > duration::zero()) {
    due = *unacknowledged + patience;
    if (due <= now) return break_with(ETIMEDOUT);
  } else if (options.is_on(SOL_SOCKET, SO_KEEPALIVE)) {
    if (end_->last_heard > last_probe_) probes_missed_ = 0;
    const seconds pause{options.number(IPPROTO_TCP, probes_missed_ > 0 ? TCP_KEEPINTVL : TCP_KEEPIDLE)};
    due = std::max(end_->last_heard, last_probe_) + pause;
    if (due <= now) {
      probe_peer();
      return watch_peer();
    }
  }
  if (due != forever) owner.world.schedule(*this, due, owner.identity);
}

// Linux sends no probe while it has data to send again.
void tcp_socket::probe_peer() {
  last_probe_ = owner.world.now();
  if (end_->unacknowledged_since()) return;
  const duration patience = std::chrono::milliseconds{options.number(IPPROTO_TCP, TCP_USER_TIMEOUT)};
  const bool gives_up = patience > duration::zero() ? probes_missed_ > 0 && last_probe_ - end_->last_heard >= patience
                                                    : probes_missed_ >= options.number(IPPROTO_TCP, TCP_KEEPCNT);
  if (gives_up) return break_with(ETIMEDOUT);
  if (!end_->reaches_peer()) {
    ++probes_missed_;
  } else if (end_->other().socket == nullptr) {
    on_reset();
  } else {
    probes_missed_ = 0;
    end_->last_heard = last_probe_;
  }
}

void tcp_socket::break_with(int code) {
  owner.world.cancel(*this);
  state_ = state::broken;
  error = code;
  notify(readiness());
}

}  // namespace fencepost::sim::detail
