#pragma once

#include <arpa/inet.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <string>

namespace programs {

inline std::string result_of(long value) { return value < 0 ? strerrorname_np(errno) : std::to_string(value); }

inline sockaddr own_address(int fd) {
  sockaddr address{};
  socklen_t size = sizeof address;
  getsockname(fd, &address, &size);
  return address;
}

/// On a free port of the loopback address.
inline int start_listening(int fd) {
  const sockaddr_in any_port{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  return bind(fd, reinterpret_cast<const sockaddr*>(&any_port), sizeof any_port) == 0 ? listen(fd, 4) : -1;
}

/// The client's end and the server's. The listener is closed.
inline std::array<int, 2> tcp_pair(int listener = socket(AF_INET, SOCK_STREAM, 0)) {
  start_listening(listener);
  const sockaddr address = own_address(listener);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  const int server = connect(client, &address, sizeof address) == 0 ? accept(listener, nullptr, nullptr) : -1;
  close(listener);
  return {client, server};
}

}  // namespace programs
