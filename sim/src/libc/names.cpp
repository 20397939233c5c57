#include <netdb.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_names() {}

namespace {

// As on a real network, case and a final dot mean nothing.
const machine* node_named(const machine& host, std::string_view name) {
  if (const machine* found = host.world.net.resolve(name)) return found;
  if (name.ends_with('.')) name.remove_suffix(1);
  std::string lowered{name};
  std::ranges::transform(lowered, lowered.begin(), [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
  return host.world.net.resolve(lowered);
}

bool copy_text(const std::string& text, char* into, std::size_t capacity) {
  if (text.size() >= capacity) return false;
  std::memcpy(into, text.c_str(), text.size() + 1);
  return true;
}

}  // namespace

// The real functions format and parse numbers, and allocate the list that the real freeaddrinfo frees. With the
// numeric flags they ask nothing of any network.
FENCEPOST_LIBC(int, getnameinfo,
               (const sockaddr* address, socklen_t size, char* name, socklen_t name_size, char* service,
                socklen_t service_size, int flags)) {
  machine* host = enter_node();
  if (host == nullptr) return real_getnameinfo(address, size, name, name_size, service, service_size, flags);
  const inside nowhere{nullptr};
  const int numeric = NI_NUMERICHOST | NI_NUMERICSERV;
  const int error = real_getnameinfo(address, size, name, name_size, service, service_size, numeric);
  if (error != 0 || name == nullptr || (flags & NI_NUMERICHOST) != 0) return error;
  const ip_address asked = endpoint::read(address, size).value_or(endpoint{}).address;
  const machine* found = asked.is_any() ? nullptr : host->world.net.route(*host, asked);
  if (found == nullptr) return (flags & NI_NAMEREQD) != 0 ? EAI_NONAME : 0;
  return copy_text(asked.is_loopback() ? "localhost" : found->name, name, name_size) ? 0 : EAI_OVERFLOW;
}

FENCEPOST_LIBC(int, getaddrinfo, (const char* name, const char* service, const addrinfo* hints, addrinfo** out)) {
  const machine* host = enter_node();
  if (host == nullptr) return real_getaddrinfo(name, service, hints, out);
  const inside nowhere{nullptr};
  addrinfo numeric{};
  if (hints != nullptr) numeric = *hints;
  const bool names_allowed = name != nullptr && (numeric.ai_flags & AI_NUMERICHOST) == 0;
  numeric.ai_flags = (numeric.ai_flags & ~AI_ADDRCONFIG) | AI_NUMERICHOST;
  const bool v6 = numeric.ai_family == AF_INET6;
  if (name == nullptr && !v6) numeric.ai_family = AF_INET;  // Two results would be sorted by probing the real routes.

  std::array<char, INET6_ADDRSTRLEN> text{};
  const machine* found = names_allowed ? node_named(*host, name) : nullptr;
  if (found != nullptr || (names_allowed && std::string_view{name} == "localhost")) {
    sockaddr_storage native{};
    socklen_t size = sizeof native;
    const endpoint where{found != nullptr ? ip_address::of_node(found->index, v6) : ip_address::loopback(v6)};
    where.write(v6, reinterpret_cast<sockaddr*>(&native), &size);
    real_getnameinfo(reinterpret_cast<sockaddr*>(&native), size, text.data(), socklen_t{INET6_ADDRSTRLEN}, nullptr, 0U,
                     NI_NUMERICHOST);
    name = text.data();
  }
  return real_getaddrinfo(name, service, &numeric, out);
}

FENCEPOST_LIBC(int, gethostname, (char* name, size_t size)) {
  const machine* host = enter_node();
  if (host == nullptr) return real_gethostname(name, size);
  return copy_text(host->name, name, size) ? 0 : finish(-ENAMETOOLONG);
}

FENCEPOST_LIBC(int, __gethostname_chk, (char* name, size_t size, size_t capacity)) {
  return size > capacity ? real___gethostname_chk(name, size, capacity) : fencepost_gethostname(name, size);
}

FENCEPOST_LIBC(pid_t, getpid, ()) {
  const machine* host = enter_node();
  if (host == nullptr) return real_getpid();
  // Above the highest real process id, so that a signal sent to it hits nothing.
  constexpr std::uint32_t first = 1U << 23U;
  if (host->world.options.equal_pids) return static_cast<pid_t>(first);
  return static_cast<pid_t>(first + ((host->index % (1U << 20U)) * 1000) + (host->starts() % 1000));
}

}  // namespace fencepost::sim::detail
