// One of three blocking servers that keep a number by majority, over UDP. It knows nothing of the simulator.
#pragma once

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>

#include <array>
#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <random>

#include "register_log.hpp"

inline constexpr std::array server_names{"n1", "n2", "n3"};

struct message {
  enum kinds : std::uint8_t { read, write, done, not_leader, prepare, promise, accept, accepted };

  kinds kind = done;
  std::int64_t term = 0;
  std::int64_t round = 0;
  version state{};
};

class udp_port {
 public:
  explicit udp_port(bool is_server) {
    const sockaddr_in own{.sin_family = AF_INET, .sin_port = htons(7000)};
    if (is_server && bind(socket_, reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0) std::abort();
  }
  udp_port(const udp_port&) = delete;
  udp_port& operator=(const udp_port&) = delete;
  ~udp_port() { close(socket_); }

  static sockaddr address_of(std::size_t server) {
    const addrinfo wanted{.ai_family = AF_INET};
    addrinfo* found = nullptr;
    if (getaddrinfo(server_names.at(server), "7000", &wanted, &found) != 0) std::abort();
    const sockaddr address = *found->ai_addr;
    freeaddrinfo(found);
    return address;
  }

  void send(const sockaddr& to, const message& sent) const { sendto(socket_, &sent, sizeof sent, 0, &to, sizeof to); }

  std::optional<message> receive(std::chrono::milliseconds limit, sockaddr& from) const {
    pollfd readable{socket_, POLLIN};
    message got;
    socklen_t size = sizeof from;
    const bool came = poll(&readable, 1, static_cast<int>(std::max<std::int64_t>(limit.count(), 0))) == 1 &&
                      recvfrom(socket_, &got, sizeof got, 0, &from, &size) == sizeof got;
    return came ? std::optional{got} : std::nullopt;
  }

 private:
  int socket_ = socket(AF_INET, SOCK_DGRAM, 0);
};

struct mistakes {
  bool reads_alone = false;        ///< A leader answers reads without asking whether it still leads.
  bool flushes_later = false;      ///< The log is flushed at the next heartbeat, and not before an answer.
  bool renames_unflushed = false;  ///< A compacted log takes the old one's name before it is flushed.
};

class register_server {
 public:
  register_server(std::size_t number, const std::filesystem::path& folder, mistakes made,
                  std::function<void()> on_elected)
      : number_{number}, made_{made}, on_elected_{std::move(on_elected)}, log_{folder, !made.renames_unflushed} {}

  [[noreturn]] void serve() {
    for (expect_a_leader();;) {
      sockaddr from{};
      const auto got = port_.receive(std::chrono::ceil<std::chrono::milliseconds>(due_ - clock::now()), from);
      if (got) handle(*got, from);
      if (clock::now() >= due_) role_ == leader ? beat() : stand();
    }
  }

 private:
  using clock = std::chrono::steady_clock;
  enum role : std::uint8_t { follower, candidate, leader };

  [[nodiscard]] std::int64_t term() const { return log_.state().promised; }
  [[nodiscard]] version own() const { return log_.state().accepted; }

  void keep(std::int64_t promised, version accepted) {
    if (promised == term() && accepted == own()) return log_.flush();
    log_.append({promised, accepted});
    if (!made_.flushes_later) log_.flush();
  }

  void expect_a_leader() { due_ = clock::now() + std::chrono::milliseconds{400 + (std::random_device{}() % 300)}; }

  void tell_peers(message::kinds kind) {
    for (const std::size_t step : {1U, 2U})
      port_.send(udp_port::address_of((number_ + step) % 3), {kind, term(), ++round_, own()});
  }

  /// No two servers stand in the same term.
  void stand() {
    keep((((term() / 3) + 1) * 3) + static_cast<std::int64_t>(number_), own());
    role_ = candidate;
    expect_a_leader();
    tell_peers(message::prepare);
  }

  /// With one other server, it is a majority.
  void lead(version theirs) {
    keep(term(), {term(), 0, std::max(own(), theirs).value});
    role_ = leader;
    waiting_.clear();
    committed_.reset();
    on_elected_();
    beat();
  }

  void beat() {
    log_.flush();
    due_ = clock::now() + std::chrono::milliseconds{200};
    tell_peers(message::accept);
  }

  void answer_client(const message& got, const sockaddr& from) {
    if (role_ != leader) return port_.send(from, {message::not_leader});
    if (got.kind == message::read && made_.reads_alone && committed_) return port_.send(from, {.state = *committed_});
    if (got.kind == message::write) keep(term(), {term(), own().writes + 1, got.state.value});
    waiting_[round_ + 1] = {from, own()};
    tell_peers(message::accept);
  }

  void commit(const message& got) {
    committed_ = std::max(committed_.value_or(got.state), got.state);
    for (; !waiting_.empty() && waiting_.begin()->first <= got.round; waiting_.erase(waiting_.begin())) {
      const auto& [client, seen] = waiting_.begin()->second;
      port_.send(client, {.state = seen});
    }
  }

  void follow(const message& got, const sockaddr& from) {
    role_ = follower;
    keep(got.term, got.kind == message::accept ? std::max(own(), got.state) : own());
    expect_a_leader();
    port_.send(from, {got.kind == message::accept ? message::accepted : message::promise, got.term, got.round, own()});
  }

  void handle(const message& got, const sockaddr& from) {
    if (got.kind == message::read || got.kind == message::write) return answer_client(got, from);
    if (got.term < term()) return;
    if (got.kind == message::prepare || got.kind == message::accept) return follow(got, from);
    if (got.kind == message::promise && role_ == candidate) return lead(got.state);
    if (got.kind == message::accepted && role_ == leader) commit(got);
  }

  std::size_t number_;
  mistakes made_;
  std::function<void()> on_elected_;
  register_log log_;
  udp_port port_{true};
  role role_ = follower;
  clock::time_point due_;
  std::int64_t round_ = 0;
  std::map<std::int64_t, std::pair<sockaddr, version>> waiting_;  ///< Clients, by the round that will answer them.
  std::optional<version> committed_;
};
