// HTTP clients on other people's event loops. They know nothing of any simulator.
#pragma once

#include <string>
#include <vector>

namespace programs {

struct http_client {
  std::string name;

  /// The body of the page at port 80 of `host`, or `failed` if it has not come within a second.
  std::string (*get)(const std::string& host);
};

std::vector<http_client> http_clients();

/// Answers each request with `hello`, and never returns.
void serve_hello();

}  // namespace programs
