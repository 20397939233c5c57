#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <csignal>
#include <numeric>
#include <set>
#include <span>
#include <thread>
#include <utility>

#include "calls.hpp"
#include "descriptors.hpp"

namespace programs {
namespace {

class descriptor_slots {
 public:
  descriptor_slots() { slots_.fill(-1); }
  descriptor_slots(const descriptor_slots&) = delete;
  descriptor_slots& operator=(const descriptor_slots&) = delete;
  ~descriptor_slots() {
    for (const int fd : slots_) close(fd);
    close(poller_);
  }

  std::string perform(const random_call& call) {
    call_ = call;
    constexpr std::array kinds{&descriptor_slots::open_pair, &descriptor_slots::open_pair, &descriptor_slots::open_one,
                               &descriptor_slots::copy,      &descriptor_slots::end,       &descriptor_slots::put,
                               &descriptor_slots::put,       &descriptor_slots::take,      &descriptor_slots::take,
                               &descriptor_slots::watch,     &descriptor_slots::watch,     &descriptor_slots::collect,
                               &descriptor_slots::look,      &descriptor_slots::ask,       &descriptor_slots::misuse};
    return "slot " + std::to_string(call.slot % slots_.size()) + ": " + (this->*kinds.at(call.kind % kinds.size()))();
  }

 private:
  int& fd() { return slots_.at(call_.slot % slots_.size()); }
  int& other_fd() { return slots_.at((call_.slot + 1 + (call_.other_slot % (slots_.size() - 1))) % slots_.size()); }

  /// Takes one choice out of the argument.
  std::size_t below(std::size_t count) { return std::exchange(call_.argument, call_.argument / count) % count; }

  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return *(choices.begin() + below(choices.size()));
  }

  static void replace(int& slot, int made) {
    close(std::exchange(slot, made));
    fcntl(made, F_SETFL, O_NONBLOCK);
  }

  std::string open_pair() {
    std::array<int, 2> ends{-1, -1};
    const auto kind = one_of<std::string>({"pipe", "tcp", "socketpair"});
    if (kind == "pipe") std::ignore = pipe(ends.data());
    if (kind == "socketpair") socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data());
    if (kind == "tcp") ends = tcp_pair();
    const int on = 1;  // Or a second small write would wait for an acknowledgement.
    for (const int each : ends) setsockopt(each, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    replace(fd(), ends[0]);
    replace(other_fd(), ends[1]);
    return kind + " with " + std::to_string(&other_fd() - slots_.data());
  }

  std::string open_one() {
    const auto kind = one_of<std::string>({"eventfd", "socket", "listener"});
    replace(fd(), kind == "eventfd" ? eventfd(0, 0) : socket(AF_INET, SOCK_STREAM, 0));
    if (kind == "listener") start_listening(fd());
    return kind;
  }

  std::string copy() {
    const int made = dup(fd());
    const std::string result = result_of(std::min(made, 0));
    replace(other_fd(), made);
    return "dup to " + std::to_string(&other_fd() - slots_.data()) + " " + result;
  }

  std::string end() {
    const int how = one_of({-1, -1, int{SHUT_WR}, int{SHUT_WR}, 7});
    if (how < 0) return "close " + result_of(close(std::exchange(fd(), -1)));
    return "shutdown " + std::to_string(how) + " " + result_of(shutdown(fd(), how));
  }

  std::string put() {
    const std::size_t size = one_of({8U, 8U, 1U, 0U});
    const std::uint64_t number = 5;
    if (below(2) == 0) return "send " + std::to_string(size) + " " + result_of(send(fd(), &number, size, 0));
    return "write " + std::to_string(size) + " " + result_of(write(fd(), &number, size));
  }

  std::string take() {
    const std::size_t size = one_of({64U, 8U, 1U});
    std::array<char, 64> bytes{};
    const int flags = one_of({-1, -1, 0, int{MSG_PEEK}});
    if (flags < 0) return "read " + std::to_string(size) + " " + result_of(read(fd(), bytes.data(), size));
    return "recv " + std::to_string(flags) + " " + result_of(recv(fd(), bytes.data(), size, flags));
  }

  std::string watch() {
    const int operation = one_of({EPOLL_CTL_ADD, EPOLL_CTL_ADD, EPOLL_CTL_MOD, EPOLL_CTL_DEL, 9});
    epoll_event wanted{
        .events = one_of<std::uint32_t>({EPOLLIN, EPOLLOUT, EPOLLIN | EPOLLOUT | EPOLLRDHUP, EPOLLIN | EPOLLONESHOT})};
    wanted.data.u64 = ++watches_;
    const std::string asked = "epoll_ctl " + std::to_string(operation) + " " + std::to_string(wanted.events) + " ";
    return asked + result_of(epoll_ctl(poller_, operation, fd(), &wanted));
  }

  // NOLINTNEXTLINE(readability-make-member-function-const): it shares a table with the others.
  std::string collect() {
    std::array<epoll_event, 64> events{};
    const int count = epoll_wait(poller_, events.data(), events.size(), 0);
    std::set<std::string> ready;
    for (const epoll_event& each : std::span{events.data(), static_cast<std::size_t>(count)}) {
      ready.insert(" " + std::to_string(each.data.u64) + "=" + std::to_string(each.events));
    }
    return std::accumulate(ready.begin(), ready.end(), std::string{"epoll_wait"});
  }

  std::string look() {
    pollfd wanted{fd(), POLLIN | POLLOUT | POLLRDHUP};
    const std::string result = result_of(poll(&wanted, 1, 0));
    return "poll " + result + " " + std::to_string(wanted.revents);
  }

  std::string ask() {
    int value = 0;
    socklen_t size = sizeof value;
    const int name = one_of({-1, SO_ERROR, SO_TYPE, SO_ACCEPTCONN});
    const std::string result =
        result_of(name < 0 ? ioctl(fd(), FIONREAD, &value) : getsockopt(fd(), SOL_SOCKET, name, &value, &size));
    return "ask " + std::to_string(name) + " " + result + " " + std::to_string(value);
  }

  std::string misuse() {
    epoll_event event{};
    sockaddr address{};
    socklen_t size = sizeof address;
    switch (below(10)) {
      case 0: return "epoll_wait on it " + result_of(epoll_wait(fd(), &event, 1, 0));
      case 1: return "epoll_wait for none " + result_of(epoll_wait(poller_, &event, static_cast<int>(below(1)), 0));
      case 2: return "epoll_ctl on it " + result_of(epoll_ctl(fd(), EPOLL_CTL_ADD, other_fd(), &event));
      case 3: return "epoll_ctl of itself " + result_of(epoll_ctl(poller_, EPOLL_CTL_ADD, poller_, &event));
      case 4: return "accept " + result_of(accept(fd(), nullptr, nullptr));
      case 5: return "short bind " + result_of(bind(fd(), &address, 1));
      case 6: return "short option " + result_of(setsockopt(fd(), SOL_SOCKET, SO_REUSEADDR, &event, 1));
      case 7: return "getpeername " + result_of(getpeername(fd(), &address, &size));
      case 8: return "dup3 onto itself " + result_of(dup3(fd(), fd(), 0));
      default: return "bad flags " + result_of(below(2) == 0 ? eventfd(0, 2) : socket(AF_INET, SOCK_STREAM | 0x100, 0));
    }
  }

  std::array<int, 5> slots_{};
  int poller_ = epoll_create1(0);
  std::uint64_t watches_ = 0;
  random_call call_;
};

}  // namespace

std::vector<std::string> run_calls(const std::vector<random_call>& calls, std::chrono::microseconds settling) {
  const auto before = std::signal(SIGPIPE, SIG_IGN);
  std::vector<std::string> lines;
  descriptor_slots slots;
  for (const random_call& each : calls) {
    lines.push_back(slots.perform(each));
    std::this_thread::sleep_for(settling);
  }
  std::ignore = std::signal(SIGPIPE, before);
  return lines;
}

}  // namespace programs
