#pragma once

#include <mongoc/mongoc.h>

#include <fencepost/store/result.hpp>
#include <fencepost/time.hpp>
#include <memory>
#include <mutex>
#include <vector>
#include "common/fork.hpp"

namespace fencepost::detail::mongodb {

struct mongoc_deleter {
  void operator()(bson_t* document) const { bson_destroy(document); }
  void operator()(mongoc_uri_t* uri) const { mongoc_uri_destroy(uri); }
  void operator()(mongoc_client_t* client) const { mongoc_client_destroy(client); }
};
// Named by its tag, since the alignment that `bson_t` carries cannot be part of a template argument.
using bson = std::unique_ptr<_bson_t, mongoc_deleter>;

/// Runs commands on the primary, each at most once. Its calls and its destructor block. Thread-safe.
class database {
 public:
  /// Throws `std::invalid_argument` with a message that holds no part of the URL.
  database(const std::string& url, duration command_timeout);
  database(const database&) = delete;
  database& operator=(const database&) = delete;
  ~database() { close_inherited(); }

  /// A `durable` command gets a write concern under which an acknowledged write outlives a crash or a failover.
  store_result<bson> run(bson command, bool durable = false);

 private:
  // Clients without background threads, which say at once why they cannot connect.
  using client = std::unique_ptr<mongoc_client_t, mongoc_deleter>;

  void close_inherited();

  std::unique_ptr<mongoc_uri_t, mongoc_deleter> uri_;
  std::int32_t timeout_ms_;
  std::mutex mutex_;
  std::vector<client> idle_;
  birth idle_since_;
};

/// What the server's error code means for the command that got it.
store_error error_of(std::int64_t code, std::string_view message);

}  // namespace fencepost::detail::mongodb
