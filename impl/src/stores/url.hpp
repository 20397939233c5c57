#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "stores/tls/tls.hpp"

// Errors here are `std::invalid_argument`, and hold no part of the URL, since any part may be a misplaced secret.
namespace fencepost::detail {

/// A URL with one host, decoded.
struct store_url {
  /// Refuses a parameter that is not among `known`.
  store_url(std::string_view url, const std::vector<std::string_view>& known);

  /// Empty if it is absent.
  [[nodiscard]] std::string parameter(const std::string& name) const;

  /// From the parameters `ca`, `cert`, `key` and `server_name`, which are refused unless TLS is `wanted`.
  [[nodiscard]] tls_maker tls(bool wanted) const;

  std::string scheme;  ///< In lower case.
  std::string user;
  std::string password;
  bool has_password = false;
  std::string host;
  std::string port;  ///< Empty if it is absent.
  std::vector<std::string> path;
  std::multimap<std::string, std::string> parameters;
};

/// Refuses a URL in which a driver could take part of a password for a host, a port or a database, and so print it.
void require_clear_login(std::string_view url);

}  // namespace fencepost::detail
