#pragma once

#include <memory>

#include "servers/redis/instance.hpp"

struct lua_State;

namespace fencepost::sim::detail::redis {

/// Lua 5.1 with Redis's `redis` table. Globals are read-only, so no script leaves anything behind for another, and
/// one interpreter can serve every world of its thread.
class interpreter {
 public:
  static interpreter& of_this_thread();

  /// Gives the script's SHA-1. Throws `command_error` if it does not compile.
  const std::string& compile(const std::string& source);

  /// Runs a script that has been compiled.
  reply run(const std::string& digest, instance& server, const client& caller, arguments keys, arguments values);

 private:
  interpreter();

  std::unique_ptr<lua_State, void (*)(lua_State*)> lua_;
  std::map<std::string, std::string, std::less<>> digests_;
};

}  // namespace fencepost::sim::detail::redis
