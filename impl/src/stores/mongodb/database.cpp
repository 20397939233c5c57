#include "stores/mongodb/database.hpp"

#include <algorithm>
#include <array>

#include "common/require.hpp"

namespace fencepost::detail::mongodb {
namespace {

store_error driver_error(const bson_error_t& error) {
  const std::string message = std::string{"MongoDB: "} + error.message;
  if (error.domain == MONGOC_ERROR_SERVER) return error_of(error.code, error.message);
  if (error.domain == MONGOC_ERROR_SERVER_SELECTION) {
    return {message.find("TLS") == std::string::npos ? store_fault::not_applied : store_fault::refused, message};
  }
  // A connection that breaks during the login is reported as a failed login too.
  const bool denied = error.domain == MONGOC_ERROR_CLIENT && message.find("socket") == std::string::npos;
  return {denied ? store_fault::refused : store_fault::unknown, message};
}

// A standalone server (8.3) acknowledges a majority write before its journal is flushed, even with `j`, and so loses it
// in a crash. It does wait for a `w` of 1.
bool add_write_concern(bson_t* command, mongoc_client_t* link, std::int32_t timeout_ms, bson_error_t& error) {
  const std::unique_ptr<mongoc_server_description_t, void (*)(mongoc_server_description_t*)> primary{
      mongoc_client_select_server(link, true, nullptr, &error), mongoc_server_description_destroy};
  if (!primary) return false;
  if (std::string_view{mongoc_server_description_type(primary.get())} == "Standalone") {
    BCON_APPEND(command, "writeConcern", "{", "w", BCON_INT32(1), "j", BCON_BOOL(true), "}");
  } else {
    BCON_APPEND(command, "writeConcern", "{", "w", "majority", "j", BCON_BOOL(true), "wtimeout", BCON_INT32(timeout_ms),
                "}");
  }
  return true;
}

}  // namespace

store_error error_of(std::int64_t code, std::string_view message) {
  // BadValue, FailedToParse, Unauthorized, AuthenticationFailed, DocumentValidationFailure, BSONObjectTooLarge.
  constexpr std::array lasting{2, 9, 13, 18, 121, 10334};
  // WriteConflict, NotWritablePrimary, NotPrimaryNoSecondaryOk, NotPrimaryOrSecondary.
  constexpr std::array passing{112, 10107, 13435, 13436};
  store_error error{store_fault::unknown, "MongoDB answered: " + std::string{message}};
  if (std::ranges::count(lasting, code) != 0) error.fault = store_fault::refused;
  if (std::ranges::count(passing, code) != 0) error.fault = store_fault::not_applied;
  return error;
}

database::database(const std::string& url, duration command_timeout)
    : timeout_ms_{static_cast<std::int32_t>(
          std::clamp<std::int64_t>(command_timeout / std::chrono::milliseconds{1}, 1, INT32_MAX))} {
  mongoc_init();
  uri_.reset(mongoc_uri_new_with_error(url.c_str(), nullptr));
  require(uri_ != nullptr, "the store URL", "is malformed; percent-encode any special character in a password");
  require(mongoc_uri_get_database(uri_.get()) != nullptr, "a mongodb:// URL", "needs a database as its path");

  for (const char* option : {MONGOC_URI_CONNECTTIMEOUTMS, MONGOC_URI_SOCKETTIMEOUTMS}) {
    if (mongoc_uri_has_option(uri_.get(), option)) continue;
    mongoc_uri_set_option_as_int32(uri_.get(), option, timeout_ms_);
  }
}

// After a reset, a client ends none of its sessions, and libmongoc shuts down only the sockets of its own process.
void database::close_inherited() {
  const std::scoped_lock lock{mutex_};
  if (!std::exchange(idle_since_, {}).inherited()) return;
  for (const client& each : idle_) mongoc_client_reset(each.get());
  idle_.clear();
}

store_result<bson> database::run(bson command, bool durable) {
  close_inherited();
  client link;
  if (const std::scoped_lock lock{mutex_}; !idle_.empty()) {
    link = std::move(idle_.back());
    idle_.pop_back();
  }
  bson_error_t error{};
  if (!link) {
    link.reset(mongoc_client_new_from_uri_with_error(uri_.get(), &error));
    if (!link) return store_error{store_fault::not_applied, std::string{"MongoDB: "} + error.message};
    mongoc_client_set_error_api(link.get(), MONGOC_ERROR_API_VERSION_2);
  }
  bson_t reply;
  bson_init(&reply);
  const bool answered = (!durable || add_write_concern(command.get(), link.get(), timeout_ms_, error)) &&
                        mongoc_client_command_simple(link.get(), mongoc_uri_get_database(uri_.get()), command.get(),
                                                     nullptr, &reply, &error);
  bson answer{bson_copy(&reply)};
  bson_destroy(&reply);

  // A client that has failed would leave the server alone for 5 s, and the idle ones are probably broken too.
  std::vector<client> dropped;
  const std::scoped_lock lock{mutex_};
  if (!answered) {
    dropped.swap(idle_);
    return driver_error(error);
  }
  idle_.push_back(std::move(link));
  return answer;
}

}  // namespace fencepost::detail::mongodb
