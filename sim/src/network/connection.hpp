#pragma once

#include <list>

#include "kernel/descriptor.hpp"
#include "kernel/event_queue.hpp"
#include "network/address.hpp"
#include "network/fifo.hpp"

namespace fencepost::sim::detail {

class connection;
class kernel;
class tcp_socket;
struct link_rule;

enum class segment_kind : std::uint8_t { connect, connected, data, close, reset };

/// One end of a TCP connection, with what is on its way to it. It outlives its socket, as bytes in flight do.
class connection_end final : private scheduled {
 public:
  connection_end(connection& parent, machine& node, endpoint where) : host{node}, address{where}, link_{&parent} {}
  ~connection_end() override;

  /// Puts a segment on the wire to the other end.
  void send(segment_kind kind, std::size_t size = 0);

  syscall_result write(buffers from);

  /// Takes bytes that have arrived. There must be some.
  std::size_t read(buffers into, bool peek);

  [[nodiscard]] std::size_t readable() const { return arrived_; }
  [[nodiscard]] bool writable() const;

  /// When the oldest bytes that have not reached the other end were sent.
  [[nodiscard]] std::optional<duration> unacknowledged_since() const;

  /// Whether a probe would get there and back.
  [[nodiscard]] bool reaches_peer() const;

  /// The socket is gone. This may destroy the connection.
  void detach();

  void retry();
  void forget(const link_rule& rule);

  [[nodiscard]] connection_end& other() const;

  machine& host;
  const endpoint address;
  tcp_socket* socket = nullptr;
  duration last_heard{};

 private:
  friend class connection;

  struct segment {
    segment_kind kind;
    std::size_t size;
    duration sent;
    duration arrives;
  };

  void fire() override;
  [[nodiscard]] bool is_message() const override { return true; }
  void schedule_next(duration earliest);
  void deliver(const segment& arrived);
  [[nodiscard]] std::size_t partial(std::size_t size);
  [[nodiscard]] bool is_client() const;

  connection* link_;
  fifo<segment> inbound_;
  fifo<char> bytes_;  // Those past `arrived_` are in flight.
  std::size_t arrived_ = 0;
  bool write_blocked_ = false;
  std::optional<duration> first_lost_;  ///< When the first of its segments that were dropped was sent.
  const link_rule* stalled_by_ = nullptr;
};

/// A reliable byte stream each way, until a fault resets it or silences it.
class connection {
 public:
  static connection& open(machine& from, endpoint source, machine& to, endpoint destination);
  connection(machine& from, endpoint source, machine& to, endpoint destination)
      : client{*this, from, source}, server{*this, to, destination} {}

  [[nodiscard]] bool established() const { return accepted_ && !silent_; }
  void reset();

  /// Drops everything in flight, and everything sent from now on.
  void silence();

  connection_end client;
  connection_end server;

 private:
  friend class connection_end;
  void destroy_if_idle();

  std::list<connection>::iterator place_;
  bool accepted_ = false;
  bool silent_ = false;
  bool awaiting_reply_ = false;
};

}  // namespace fencepost::sim::detail
