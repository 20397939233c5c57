#include "network/connection.hpp"

#include <algorithm>

#include "kernel/kernel.hpp"
#include "network/tcp.hpp"

namespace fencepost::sim::detail {
namespace {

// What Linux waits before it sends a SYN again.
constexpr duration connect_retry = std::chrono::seconds{1};

event_kind event_for(segment_kind kind) {
  switch (kind) {
    case segment_kind::connect: return event_kind::connect;
    case segment_kind::connected: return event_kind::connected;
    case segment_kind::data: return event_kind::data;
    case segment_kind::close: return event_kind::close;
    case segment_kind::reset: break;
  }
  return event_kind::reset;
}

}  // namespace

connection& connection::open(machine& from, endpoint source, machine& to, endpoint destination) {
  auto& all = from.world.net.connections;
  connection& opened = all.emplace_back(from, source, to, destination);
  opened.place_ = std::prev(all.end());
  opened.client.send(segment_kind::connect);
  return opened;
}

void connection::reset() {
  silence();
  for (connection_end* end : {&client, &server}) {
    if (end->socket != nullptr) end->socket->on_reset();
  }
}

void connection::silence() {
  silent_ = true;
  for (connection_end* end : {&client, &server}) {
    end->host.world.cancel(*end);
    if (!end->inbound_.empty()) end->other().first_lost_ = end->inbound_.front().sent;
    end->inbound_ = {};
  }
}

// With both sockets gone, nobody is left to receive what is in flight. A SYN is the exception: it makes a socket.
void connection::destroy_if_idle() {
  const bool dialling = !accepted_ && !server.inbound_.empty();
  if (client.socket == nullptr && server.socket == nullptr && !(dialling && server.queued())) {
    client.host.world.net.connections.erase(place_);
  }
}

connection_end::~connection_end() { host.world.cancel(*this); }

bool connection_end::is_client() const { return this == &link_->client; }

connection_end& connection_end::other() const { return is_client() ? link_->server : link_->client; }

void connection_end::send(segment_kind kind, std::size_t size) {
  if (link_->silent_ && !first_lost_) first_lost_ = host.world.now();
  if (link_->silent_ || !host.powered()) return;
  connection_end& to = other();
  const duration now = host.world.now();
  const bool first = to.inbound_.empty();
  duration arrives = now + host.world.net.transit(host, to.host);
  if (!first) arrives = std::max(arrives, to.inbound_.back().arrives);
  to.inbound_.tail().push_back({kind, size, now, arrives});
  if (first) to.schedule_next(now);
}

void connection_end::schedule_next(duration earliest) {
  const std::uint64_t source = host.identity + other().host.identity + link_->client.address.port;
  host.world.schedule(*this, std::max(earliest, inbound_.front().arrives), source);
}

void connection_end::retry() {
  if (!inbound_.empty() && !queued()) schedule_next(host.world.now() + host.world.options.latency);
  if (write_blocked_ && socket != nullptr) socket->notify(EPOLLOUT);
}

void connection_end::forget(const link_rule& rule) {
  if (stalled_by_ == &rule) stalled_by_ = nullptr;
}

std::size_t connection_end::partial(std::size_t size) {
  if (size < 2 || host.world.net.calm() || !host.world.net.splits(host, other().host)) return size;
  return 1 + (host.draw(random_stream::network) % (size - 1));
}

bool connection_end::writable() const {
  network& net = host.world.net;
  if (other().bytes_.size() >= host.world.options.buffer_size) return false;
  return !write_blocked_ || net.calm() || !net.buffer_full(host, other().host);
}

syscall_result connection_end::write(buffers from) {
  network& net = host.world.net;
  connection_end& to = other();
  const std::size_t offered = total_size(from);
  if (offered == 0) return 0;
  const std::size_t room = host.world.options.buffer_size - to.bytes_.size();
  write_blocked_ = room < offered;
  if (room == 0 || (!net.calm() && net.buffer_full(host, to.host))) {
    write_blocked_ = true;
    return -EAGAIN;
  }
  const std::size_t size = partial(std::min(offered, room));
  if (const link_rule* aimed = net.calm() || link_->silent_ ? nullptr : net.aimed_at(host, to.host, is_client())) {
    if (aimed->kind() == fault_kind::late_request) {
      to.stalled_by_ = aimed;
    } else {
      link_->silence();
    }
  }
  gather(from, size, to.bytes_.tail());
  send(segment_kind::data, size);
  // Edge-triggered writers take a short write for a full buffer, and wait to be told of room.
  if (size < std::min(offered, room)) socket->notify(EPOLLOUT);
  return static_cast<syscall_result>(size);
}

std::size_t connection_end::read(buffers into, bool peek) {
  const std::size_t size = scatter({&bytes_.front(), partial(arrived_)}, into);
  if (peek) return size;
  bytes_.pop(size);
  arrived_ -= size;
  if (arrived_ > 0 && !host.world.net.calm()) socket->notify(EPOLLIN);
  connection_end& writer = other();
  if (writer.write_blocked_ && writer.socket != nullptr && !link_->silent_) writer.socket->notify(EPOLLOUT);
  return size;
}

std::optional<duration> connection_end::unacknowledged_since() const {
  return other().inbound_.empty() ? first_lost_ : other().inbound_.front().sent;
}

bool connection_end::reaches_peer() const {
  network& net = host.world.net;
  return !link_->silent_ && !net.blocked(host, other().host) && !net.blocked(other().host, host);
}

void connection_end::detach() {
  socket = nullptr;
  link_->destroy_if_idle();
}

void connection_end::fire() {
  kernel& world = host.world;
  const segment next = inbound_.front();
  if (stalled_by_ != nullptr || ((!world.net.calm() || !host.powered()) && world.net.blocked(other().host, host))) {
    if (link_->client.socket != nullptr) link_->client.socket->on_delay();
    return link_->destroy_if_idle();
  }
  if (next.kind == segment_kind::connect && tcp_socket::backlog_full(*this)) {
    if (link_->client.socket == nullptr) return link_->destroy_if_idle();
    link_->client.socket->on_delay();
    return schedule_next(world.now() + connect_retry);
  }
  inbound_.pop();
  if (!inbound_.empty()) schedule_next(world.now());
  world.record(event_for(next.kind), host, next.size, &other().host, next.sent);
  last_heard = world.now();
  deliver(next);
  link_->destroy_if_idle();
}

void connection_end::deliver(const segment& arrived) {
  if (arrived.kind == segment_kind::connect) {
    link_->accepted_ = !host.world.net.refuses(other().host, host) && tcp_socket::accept_connection(*this);
    send(link_->accepted_ ? segment_kind::connected : segment_kind::reset);
  } else if (socket == nullptr) {
    if (arrived.kind == segment_kind::data || arrived.kind == segment_kind::connected) send(segment_kind::reset);
  } else if (arrived.kind == segment_kind::data) {
    arrived_ += arrived.size;
    if (std::exchange(link_->awaiting_reply_, !is_client()) && is_client()) ++host.world.net.round_trips;
    socket->notify(EPOLLIN);
  } else if (arrived.kind == segment_kind::connected) {
    socket->on_connected();
  } else if (arrived.kind == segment_kind::close) {
    socket->on_close();
  } else {
    link_->silence();
    socket->on_reset();
  }
}

}  // namespace fencepost::sim::detail
