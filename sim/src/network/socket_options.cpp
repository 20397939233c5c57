#include "network/socket_options.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstring>

#include "kernel/kernel.hpp"
#include "network/socket.hpp"

namespace fencepost::sim::detail {
namespace {

struct number_option {
  int level;
  int name;
  bool is_flag = false;
  int initial = 0;
  int least = INT_MIN;
  int most = INT_MAX;
};

constexpr std::array number_options{
    // These work.
    number_option{SOL_SOCKET, SO_REUSEPORT, true},
    number_option{SOL_SOCKET, SO_KEEPALIVE, true},
    number_option{IPPROTO_TCP, TCP_KEEPIDLE, false, 7200, 1, 32'767},
    number_option{IPPROTO_TCP, TCP_KEEPINTVL, false, 75, 1, 32'767},
    number_option{IPPROTO_TCP, TCP_KEEPCNT, false, 9, 1, 127},
    number_option{IPPROTO_TCP, TCP_USER_TIMEOUT, false, 0, 0},
    number_option{IPPROTO_IPV6, IPV6_V6ONLY, true},
    // These tune packets and buffers, which are not simulated, so they are only read back.
    number_option{SOL_SOCKET, SO_SNDBUF},
    number_option{SOL_SOCKET, SO_RCVBUF},
    number_option{SOL_SOCKET, SO_BROADCAST, true},
    number_option{SOL_SOCKET, SO_OOBINLINE, true},
    number_option{SOL_SOCKET, SO_DONTROUTE, true},
    number_option{SOL_SOCKET, SO_DEBUG, true},
    number_option{SOL_SOCKET, SO_PRIORITY},
    number_option{SOL_SOCKET, SO_MARK},
    number_option{SOL_SOCKET, SO_BUSY_POLL},
    number_option{SOL_SOCKET, SO_INCOMING_CPU, false, -1},
    number_option{IPPROTO_TCP, TCP_NODELAY, true},
    number_option{IPPROTO_TCP, TCP_QUICKACK, true, 1},
    number_option{IPPROTO_TCP, TCP_CORK, true},
    number_option{IPPROTO_TCP, TCP_MAXSEG, false, 536},
    number_option{IPPROTO_TCP, TCP_DEFER_ACCEPT},
    number_option{IPPROTO_TCP, TCP_FASTOPEN, false, 0, 0},
    number_option{IPPROTO_TCP, TCP_FASTOPEN_CONNECT, true},
    number_option{IPPROTO_TCP, TCP_NOTSENT_LOWAT},
    number_option{IPPROTO_IP, IP_TOS},
    number_option{IPPROTO_IP, IP_TTL, false, 64, -1, 255},
    number_option{IPPROTO_IP, IP_MTU_DISCOVER, false, IP_PMTUDISC_WANT},
    number_option{IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, true},
    number_option{IPPROTO_IP, IP_MULTICAST_TTL, false, 1},
    number_option{IPPROTO_IP, IP_MULTICAST_LOOP, true, 1},
    number_option{IPPROTO_IPV6, IPV6_TCLASS},
    number_option{IPPROTO_IPV6, IPV6_UNICAST_HOPS, false, 64, -1, 255},
    number_option{IPPROTO_IPV6, IPV6_MTU_DISCOVER, false, IPV6_PMTUDISC_WANT},
    number_option{IPPROTO_IPV6, IPV6_MULTICAST_HOPS, false, 1},
    number_option{IPPROTO_IPV6, IPV6_MULTICAST_LOOP, true, 1},
};

const number_option* find_option(int level, int name) {
  const auto* const found = std::ranges::find_if(
      number_options, [=](const number_option& each) { return each.level == level && each.name == name; });
  return found == number_options.end() ? nullptr : found;
}

bool has_level(const socket& target, int level) {
  if (level == SOL_SOCKET) return true;
  if (target.family() == AF_UNIX) return false;
  return level == IPPROTO_IP || level == (target.type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP) ||
         (level == IPPROTO_IPV6 && target.v6);
}

syscall_result unknown_option(socket& target, const char* call, int level, int name) {
  constexpr int past_all_of_linux = 200;
  if (name <= 0 || name >= past_all_of_linux) return -ENOPROTOOPT;
  if ((level == IPPROTO_IP && name == IP_ADD_MEMBERSHIP) || (level == IPPROTO_IPV6 && name == IPV6_JOIN_GROUP)) {
    return target.owner.refuse("setsockopt to join a multicast group");
  }
  return target.owner.refuse(std::string{call} + " of option " + std::to_string(name) + " at level " +
                             std::to_string(level));
}

template <class Value>
syscall_result read_option(Value& into, const void* value, socklen_t size) {
  if (size < sizeof into) return -EINVAL;
  if (value == nullptr) return -EFAULT;
  std::memcpy(&into, value, sizeof into);
  return 0;
}

template <class Value>
syscall_result write_option(const Value& from, void* value, socklen_t* size) {
  if (size == nullptr || (value == nullptr && *size > 0)) return -EFAULT;
  *size = std::min<socklen_t>(*size, sizeof from);
  if (*size > 0) std::memcpy(value, &from, *size);
  return 0;
}

syscall_result read_timeout(duration& into, const void* value, socklen_t size) {
  timeval given{};
  if (const syscall_result result = read_option(given, value, size); result != 0) return result;
  if (given.tv_usec < 0 || given.tv_usec >= 1'000'000) return -EDOM;
  into = std::chrono::seconds{std::clamp<time_t>(given.tv_sec, 0, INT_MAX)} + std::chrono::microseconds{given.tv_usec};
  return 0;
}

syscall_result write_timeout(duration timeout, void* value, socklen_t* size) {
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(timeout).count();
  return write_option(timeval{micros / 1'000'000, micros % 1'000'000}, value, size);
}

}  // namespace

int socket_options::number(int level, int name) const {
  const auto found = numbers.find({level, name});
  return found != numbers.end() ? found->second : find_option(level, name)->initial;
}

syscall_result socket::set_option(int level, int name, const void* value, socklen_t size) {
  if (!has_level(*this, level)) return family() == AF_UNIX ? -EOPNOTSUPP : -ENOPROTOOPT;
  int number = 0;
  const syscall_result result = read_option(number, value, size);
  if (level == SOL_SOCKET) {
    switch (name) {
      case SO_LINGER: return read_option(options.lingering, value, size);
      case SO_RCVTIMEO: return read_timeout(options.receive_timeout, value, size);
      case SO_SNDTIMEO: return read_timeout(options.send_timeout, value, size);
      case SO_REUSEADDR: options.reuse_address = result == 0 ? number != 0 : options.reuse_address; return result;
      case SO_ERROR:
      case SO_TYPE:
      case SO_ACCEPTCONN:
      case SO_DOMAIN:
      case SO_PROTOCOL:
      case SO_SNDLOWAT: return -ENOPROTOOPT;
      default: break;
    }
  }
  const number_option* const known = find_option(level, name);
  if (known == nullptr) return unknown_option(*this, "setsockopt", level, name);
  if (result != 0) return result;
  if (number < known->least || number > known->most) return -EINVAL;
  options.numbers[{level, name}] = known->is_flag ? static_cast<int>(number != 0) : number;
  options_changed();
  return 0;
}

syscall_result socket::get_option(int level, int name, void* value, socklen_t* size) {
  if (!has_level(*this, level)) return v6 ? -ENOPROTOOPT : -EOPNOTSUPP;
  const auto give = [=](int number) { return write_option(number, value, size); };
  if (level == SOL_SOCKET) {
    switch (name) {
      case SO_LINGER: return write_option(options.lingering, value, size);
      case SO_RCVTIMEO: return write_timeout(options.receive_timeout, value, size);
      case SO_SNDTIMEO: return write_timeout(options.send_timeout, value, size);
      case SO_ERROR: return give(std::exchange(error, 0));
      case SO_TYPE: return give(type);
      case SO_DOMAIN: return give(family());
      case SO_PROTOCOL: return give(family() == AF_UNIX ? 0 : type == SOCK_STREAM ? IPPROTO_TCP : IPPROTO_UDP);
      case SO_ACCEPTCONN: return give(static_cast<int>(listening()));
      case SO_REUSEADDR: return give(static_cast<int>(options.reuse_address));
      case SO_RCVLOWAT:
      case SO_SNDLOWAT: return give(1);
      case SO_SNDBUF:
      case SO_RCVBUF:
        if (!options.numbers.contains({level, name})) return give(static_cast<int>(owner.world.options.buffer_size));
        break;
      default: break;
    }
  }
  if (find_option(level, name) == nullptr) return unknown_option(*this, "getsockopt", level, name);
  return give(options.number(level, name));
}

}  // namespace fencepost::sim::detail
