#include "common/offload.hpp"
#include "stores/document/locks.hpp"
#include "stores/document/records.hpp"
#include "stores/drivers.hpp"
#include "stores/mongodb/database.hpp"

namespace fencepost::detail {
namespace mongodb {
namespace {

using documents::change;
using documents::reading;
using documents::store_time;

constexpr const char* collection_name = "fencepost";
constexpr std::int64_t duplicate_key = 11000;

/// Finds values in a document by dotted paths. One that is absent reads as zero or empty.
class bson_view {
 public:
  explicit bson_view(const bson_t& root, std::string prefix = {}) : root_{&root}, prefix_{std::move(prefix)} {}

  [[nodiscard]] bson_view inside(const std::string& path) const { return bson_view{*root_, prefix_ + path + "."}; }
  [[nodiscard]] bool has(const char* path) const { return at(path).value_type != BSON_TYPE_EOD; }

  [[nodiscard]] std::int64_t number(const char* path) const {
    const bson_value_t found = at(path);
    if (found.value_type == BSON_TYPE_INT32) return found.value.v_int32;
    if (found.value_type == BSON_TYPE_DATE_TIME) return found.value.v_datetime;
    return found.value_type == BSON_TYPE_INT64 ? found.value.v_int64 : 0;
  }

  [[nodiscard]] std::string text(const char* path) const {
    const bson_value_t found = at(path);
    if (found.value_type == BSON_TYPE_UTF8) return {found.value.v_utf8.str, found.value.v_utf8.len};
    if (found.value_type != BSON_TYPE_BINARY) return {};
    return {found.value.v_binary.data, found.value.v_binary.data + found.value.v_binary.data_len};
  }

 private:
  [[nodiscard]] bson_value_t at(const char* path) const {
    bson_iter_t top;
    bson_iter_t found;
    const bool exists =
        bson_iter_init(&top, root_) && bson_iter_find_descendant(&top, (prefix_ + path).c_str(), &found);
    return exists ? *bson_iter_value(&found) : bson_value_t{};
  }

  const bson_t* root_;
  std::string prefix_;
};

void add_bytes(bson_t& to, const std::string& key, const std::string& bytes) {
  bson_append_binary(&to, key.c_str(), -1, BSON_SUBTYPE_BINARY, reinterpret_cast<const std::uint8_t*>(bytes.data()),
                     static_cast<std::uint32_t>(bytes.size()));
}

// The facet gives one result, and so the server's time, even if no document matches.
store_result<std::vector<reading>> find_documents(database& server, const std::vector<std::string>& ids) {
  const bson wanted{bson_new()};
  for (std::size_t index = 0; index < ids.size(); ++index) add_bytes(*wanted, std::to_string(index), ids[index]);
  // clang-format off
  bson command{BCON_NEW("aggregate", collection_name, "pipeline", "[",
      "{", "$match", "{", "_id", "{", "$in", BCON_ARRAY(wanted.get()), "}", "}", "}",
      "{", "$facet", "{", "found", "[", "{", "$match", "{", "}", "}", "]", "}", "}",
      "{", "$set", "{", "now", "$$NOW", "}", "}", "]",
      "cursor", "{", "}", "readConcern", "{", "level", "majority", "}")};
  // clang-format on
  const store_result<bson> reply = server.run(std::move(command));
  if (!reply) return reply.error();
  const bson_view result = bson_view{**reply}.inside("cursor.firstBatch.0");
  if (!result.has("now")) return store_error{store_fault::refused, "MongoDB did not give its time"};
  std::vector<reading> all(ids.size(), {.now = std::chrono::milliseconds{result.number("now")}});
  for (std::size_t rank = 0;; ++rank) {
    const bson_view stored = result.inside("found." + std::to_string(rank));
    if (!stored.has("_id")) return all;
    if (stored.number("version") > documents::format_version) return documents::newer_format();
    const std::string id = stored.text("_id");
    for (std::size_t index = 0; index < ids.size(); ++index) {
      if (ids[index] != id) continue;
      all[index].etag = stored.text("etag");
      all[index].found = {stored.text("owner"), stored.number("token"), store_time{stored.number("since_us")},
                          store_time{stored.number("length_us")}, stored.text("body")};
    }
  }
}

bson write_command(const std::string& id, const std::string& etag, const change& wanted, const std::string& new_etag) {
  const bson filter{BCON_NEW("etag", BCON_UTF8(etag.c_str()))};
  add_bytes(*filter, "_id", id);
  if (!wanted.next) {
    return bson{BCON_NEW("delete", collection_name, "deletes", "[", "{", "q", BCON_DOCUMENT(filter.get()), "limit",
                         BCON_INT32(1), "}", "]")};
  }
  const documents::document& next = *wanted.next;
  const bson stored{BCON_NEW("version", BCON_INT32(documents::format_version), "etag", BCON_UTF8(new_etag.c_str()),
                             "owner", BCON_UTF8(next.owner.c_str()), "token", BCON_INT64(next.token), "since_us",
                             BCON_INT64(next.since.count()), "length_us", BCON_INT64(next.length.count()))};
  add_bytes(*stored, "_id", id);
  add_bytes(*stored, "body", next.body);
  if (wanted.disposable) {
    bson_append_date_time(stored.get(), "expires", -1, ((next.since + next.length) / std::chrono::milliseconds{1}) + 1);
  }
  if (etag.empty())
    return bson{BCON_NEW("insert", collection_name, "documents", "[", BCON_DOCUMENT(stored.get()), "]")};
  return bson{BCON_NEW("update", collection_name, "updates", "[", "{", "q", BCON_DOCUMENT(filter.get()), "u",
                       BCON_DOCUMENT(stored.get()), "}", "]")};
}

store_result<bool> write_document(database& server, bson command) {
  const store_result<bson> reply = server.run(std::move(command), true);
  if (!reply) return reply.error();
  const bson_view result{**reply};
  if (result.number("writeErrors.0.code") == duplicate_key) return false;
  if (result.has("writeErrors.0"))
    return error_of(result.number("writeErrors.0.code"), result.text("writeErrors.0.errmsg"));
  if (result.has("writeConcernError")) {
    return store_error{store_fault::unknown, "MongoDB answered: " + result.text("writeConcernError.errmsg")};
  }
  return result.number("n") == 1;
}

store_result<bson> create_expiry_index(database& server) {
  bson command{BCON_NEW("createIndexes", collection_name, "indexes", "[", "{", "key", "{", "expires", BCON_INT32(1),
                        "}", "name", "expires", "expireAfterSeconds", BCON_INT32(0), "}", "]")};
  return server.run(std::move(command));
}

class collection final : public documents::driver {
 public:
  collection(const std::string& url, duration timeout) : shared_{std::make_shared<shared>(url, timeout)} {}

  ~collection() override {
    try {
      threads_.post([closing = std::move(shared_)] {});
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): with no thread to be had, it closed here.
    }
  }

  awaitable<store_result<std::vector<reading>>> get(std::span<const std::string> ids, deadline by) override {
    return threads_.run<std::vector<reading>>(
        [home = shared_, wanted = std::vector(ids.begin(), ids.end())] { return find_documents(home->server, wanted); },
        by);
  }

  awaitable<store_result<bool>> put(const std::string& id, const std::string& etag, const change& wanted,
                                    deadline by) override {
    return threads_.run<bool>(
        [=, home = shared_, fresh = new_etag()]() -> store_result<bool> {
          if (wanted.disposable && !home->indexed) {
            if (const auto made = create_expiry_index(home->server); !made) return made.error();
            home->indexed = true;
          }
          return write_document(home->server, write_command(id, etag, wanted, fresh));
        },
        by);
  }

  [[nodiscard]] store_time clock_margin() const override { return std::chrono::milliseconds{1}; }

  /// A document may have 16 MiB, and an entry comes back in one with the records of its tags.
  [[nodiscard]] std::size_t largest_body() const override {
    return (std::size_t{16} << 20U) - (std::size_t{128} << 10U);
  }

 private:
  struct shared {
    shared(const std::string& url, duration timeout) : server{url, timeout} {}

    database server;
    std::atomic<bool> indexed = false;
  };

  std::shared_ptr<shared> shared_;

  offload threads_{"MongoDB", 8};
};

}  // namespace
}  // namespace mongodb

void open_mongodb(store& opened, std::string_view url, const store_options& options) {
  const auto home = std::make_shared<mongodb::collection>(std::string{url}, options.command_timeout);
  opened.locks = std::make_shared<documents::locks>(home);
  opened.records = std::make_shared<documents::records>(home);
  // With threads and connections of their own, so that no renewal queues behind their values.
  const auto for_caches = std::make_shared<mongodb::collection>(std::string{url}, options.command_timeout);
  opened.cache = std::make_shared<documents::records>(for_caches);
}

}  // namespace fencepost::detail
