#include "calls.hpp"

#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <threads.h>

#include <csignal>
#include <thread>

#include "descriptors.hpp"

namespace programs {
namespace {

using namespace std::chrono_literals;

int socket_with(int level, int name) {
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  const int on = 1;
  setsockopt(fd, level, name, &on, sizeof on);
  return fd;
}

std::string inherits_options() {
  int value = 0;
  socklen_t size = sizeof value;
  getsockopt(tcp_pair(socket_with(IPPROTO_TCP, TCP_NODELAY))[1], IPPROTO_TCP, TCP_NODELAY, &value, &size);
  return std::to_string(value);
}

std::string shares_ports() {
  const sockaddr in_use = own_address(tcp_pair()[1]);
  const std::string plain = result_of(bind(socket(AF_INET, SOCK_STREAM, 0), &in_use, sizeof in_use));
  const int first = socket_with(SOL_SOCKET, SO_REUSEPORT);
  start_listening(first);
  const sockaddr shared = own_address(first);
  return plain + result_of(bind(socket_with(SOL_SOCKET, SO_REUSEPORT), &shared, sizeof shared));
}

std::string signals_a_broken_connection() {
  static volatile std::sig_atomic_t raised = 0;
  raised = 0;
  const auto before = std::signal(SIGPIPE, [](int /*number*/) { raised = raised + 1; });
  const auto [client, server] = tcp_pair();
  close(server);
  std::string seen;
  for (const int flags : {0, 0, int{MSG_NOSIGNAL}}) {
    std::this_thread::sleep_for(50ms);
    seen += result_of(send(client, "x", 1, flags));
  }
  std::ignore = std::signal(SIGPIPE, before);
  return seen + std::to_string(raised);
}

std::string takes_turns_in_epoll() {
  const int poller = epoll_create1(0);
  for (const std::uint32_t number : {0U, 1U, 2U}) {
    epoll_event wanted{EPOLLIN, {.u32 = number}};
    epoll_ctl(poller, EPOLL_CTL_ADD, eventfd(1, 0), &wanted);
  }
  std::string order;
  for (epoll_event got{}; order.size() < 7 && epoll_wait(poller, &got, 1, 0) == 1;)
    order += std::to_string(got.data.u32);
  return order;
}

std::string selects() {
  std::array<int, 2> ends{};
  std::string seen = result_of(syscall(SYS_pipe2, ends.data(), 0));
  for (int round = 0; round < 2; ++round) {
    fd_set readable{};
    FD_SET(ends[0], &readable);
    timeval limit{0, 1000};
    seen += result_of(select(ends[0] + 1, &readable, nullptr, nullptr, &limit));
    seen += result_of(write(ends[1], "x", 1));
  }
  return seen;
}

std::string refuses_bad_times() {
  std::string seen;
  for (const timespec bad : {timespec{0, 1'000'000'000}, timespec{-1, 0}}) seen += result_of(nanosleep(&bad, nullptr));
  return seen;
}

std::string spins_and_sleeps_in_c11_threads() {
  pthread_spinlock_t lock{};
  pthread_spin_init(&lock, PTHREAD_PROCESS_PRIVATE);
  const auto hold = [](void* given) {
    const timespec length{0, 10'000'000};
    pthread_spin_lock(static_cast<pthread_spinlock_t*>(given));
    std::ignore = thrd_sleep(&length, nullptr);
    return pthread_spin_unlock(static_cast<pthread_spinlock_t*>(given)) + 7;
  };
  const auto began = std::chrono::steady_clock::now();
  thrd_t other{};
  int result = 0;
  std::ignore = thrd_create(&other, hold, const_cast<int*>(&lock));
  hold(const_cast<int*>(&lock));
  std::ignore = thrd_join(other, &result);
  return std::to_string(result) + (std::chrono::steady_clock::now() - began >= 20ms ? " in turn" : " at once");
}

}  // namespace

std::vector<call_program> call_programs() {
  return {{"inherits options", inherits_options},
          {"shares ports", shares_ports},
          {"signals a broken connection", signals_a_broken_connection},
          {"takes turns in epoll", takes_turns_in_epoll},
          {"selects", selects},
          {"refuses bad times", refuses_bad_times},
          {"spins and sleeps in C11 threads", spins_and_sleeps_in_c11_threads}};
}

}  // namespace programs
