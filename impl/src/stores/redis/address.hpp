#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stores/tls/tls.hpp"

namespace fencepost::detail::redis {

struct endpoint {
  std::string host;
  std::string port;
};

struct login {
  std::string user;
  std::string password;
};

struct address {
  std::vector<endpoint> servers;  ///< The primary itself, or Sentinels.
  login as;
  std::string database;  ///< Empty for the default.
  std::string primary;   ///< Its name among the Sentinels. Empty if there are none.
  login to_sentinels;
  tls_maker tls;  ///< Null for plain TCP.
};

/// Throws `std::invalid_argument` with a message that holds no part of the URL.
address parse_address(std::string_view url);

}  // namespace fencepost::detail::redis
