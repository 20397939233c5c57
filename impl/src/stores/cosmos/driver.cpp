#include <fmt/format.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>
#include <fencepost/cache/codec.hpp>
#include <nlohmann/json.hpp>

#include "common/backoff.hpp"
#include "common/job.hpp"
#include "common/require.hpp"
#include "stores/cosmos/encoding.hpp"
#include "stores/cosmos/http.hpp"
#include "stores/document/locks.hpp"
#include "stores/document/records.hpp"
#include "stores/drivers.hpp"
#include "stores/url.hpp"

namespace fencepost::detail {
namespace cosmos {
namespace {

using documents::change;
using documents::reading;
using documents::store_time;

// The body of a 401 can quote the request's credentials, so it is left out.
store_error status_error(const response& answer) {
  const unsigned status = answer.result_int();
  const auto body = nlohmann::json::parse(answer.body(), nullptr, false);
  std::string cause = body.is_object() ? body.value("message", nlohmann::json{}).dump().substr(0, 200) : "";
  if (status == 401) cause = "the key or token was not accepted, or this machine's clock is far off";
  if (status == 404) cause = "the database or the container was not found";
  store_error error{store_fault::refused, fmt::format("Cosmos DB answered {}: {}", status, cause)};
  if (status == 410 || status == 429 || status == 449 || answer["x-ms-substatus"] == "1002") {
    error.fault = store_fault::not_applied;
  }
  if (status == 408 || status >= 500) error.fault = store_fault::unknown;
  return error;
}

/// A 404 with a substatus is about the container, or about a replica that is behind.
bool lacks_document(const response& answer) {
  return answer.result_int() == 404 && (answer["x-ms-substatus"].empty() || answer["x-ms-substatus"] == "0");
}

store_result<reading> reading_in(const response& answer) try {
  if (answer.result_int() != 200 && !lacks_document(answer)) return status_error(answer);
  const auto now = parse_date(std::string{answer[http::field::date]});
  if (!now) return store_error{store_fault::refused, "Cosmos DB answered without a date"};
  if (answer.result_int() != 200) return reading{.now = *now};
  const auto stored = nlohmann::json::parse(answer.body());
  if (stored.at("version") > documents::format_version) return documents::newer_format();
  return reading{{stored.at("owner"), stored.at("token"), std::chrono::seconds{stored.at("_ts").get<std::int64_t>()},
                  store_time{stored.at("length_us").get<std::int64_t>()},
                  from_base64(stored.at("body").get<std::string>()).value_or("")},
                 stored.at("_etag"),
                 *now};
} catch (const nlohmann::json::exception& error) {
  return store_error{store_fault::refused, std::string{"Cosmos DB holds a document that is not ours: "} + error.what()};
}

class container final : public documents::driver {
 public:
  container(gateway where, const store_url& url, std::string key, std::function<awaitable<std::string>()> token)
      : http_{std::move(where)},
        link_{fmt::format("dbs/{}/colls/{}", url.path.at(0), url.path.at(1))},
        key_{std::move(key)},
        token_{std::move(token)} {}

  awaitable<store_result<std::vector<reading>>> get(std::span<const std::string> ids, deadline by) override {
    std::vector<reading> found;
    for (const std::string& id : ids) {
      request message{http::verb::get, "", 11};
      // It means nothing to a read by id, but without it the npm emulator answers 500 for a missing document.
      message.set("x-ms-documentdb-query-enablecrosspartition", "true");
      const auto answer = co_await call(message, document_id(id), by);
      if (!answer) co_return answer.error();
      store_result<reading> seen = reading_in(*answer);
      if (!seen) co_return seen.error();
      found.push_back(std::move(*seen));
    }
    co_return found;
  }

  // Never an upsert, which ignores If-Match when the document is missing.
  awaitable<store_result<bool>> put(const std::string& id, const std::string& etag, const change& wanted,
                                    deadline by) override {
    const http::verb writing = etag.empty() ? http::verb::post : http::verb::put;
    request message{wanted.next ? writing : http::verb::delete_, "", 11};
    if (!etag.empty()) message.set(http::field::if_match, etag);
    if (wanted.next) message.body() = body_of(document_id(id), *wanted.next);
    const auto answer = co_await call(message, document_id(id), by);
    if (!answer) co_return answer.error();
    const unsigned status = answer->result_int();
    if (status / 100 == 2) co_return true;
    if (status == 409 || status == 412 || (!etag.empty() && lacks_document(*answer))) co_return false;
    co_return status_error(*answer);
  }

  /// A second for rounding, since `Date` and `_ts` are whole seconds, and one for the skew between Azure's machines.
  [[nodiscard]] store_time clock_margin() const override { return std::chrono::seconds{2}; }

 private:
  static std::string body_of(const std::string& id, const documents::document& next) {
    return nlohmann::json{{"id", id},
                          {"version", documents::format_version},
                          {"owner", next.owner},
                          {"token", next.token},
                          {"length_us", next.length.count()},
                          {"body", to_base64(next.body)}}
        .dump();
  }

  awaitable<store_result<std::string>> fetch_token(deadline by) const {
    std::string token;
    const auto fetch = [&]() -> awaitable<void> { token = co_await token_(); };
    const supervision rules{.limit = [by] { return by; }};
    const work_end end = co_await supervise(fetch(), rules);
    if (end.cancelled) throw_cancelled();
    if (!end.thrown && !end.overran) co_return authorization("aad", token);
    const std::string cause = end.thrown ? message_of(end.thrown) : "it took too long";
    co_return store_error{store_fault::not_applied, "there is no token for Cosmos DB: " + cause};
  }

  /// Waits out a 429 or a 449, neither of which changed anything.
  awaitable<store_result<response>> call(request& message, std::string id, deadline by) {
    using std::chrono::milliseconds;
    const birth began;
    const bool creates = message.method() == http::verb::post;
    const std::string link = creates ? link_ : link_ + "/docs/" + id;
    const std::string date = format_date(std::chrono::system_clock::now());
    const std::string verb = boost::to_lower_copy(std::string{message.method_string()}, std::locale::classic());
    store_result<std::string> proof = authorization("master", signature(key_, verb, link, date));
    if (key_.empty()) proof = co_await fetch_token(by);
    if (!proof) co_return proof.error();
    message.target(boost::urls::encode("/" + link + (creates ? "/docs" : ""), boost::urls::unreserved_chars + '/'));
    message.set(http::field::authorization, *proof);
    message.set(http::field::content_type, "application/json");
    message.set("x-ms-date", date);
    message.set("x-ms-version", "2018-12-31");
    message.set("x-ms-documentdb-partitionkey", "[\"" + id + "\"]");
    if (message.method() == http::verb::get) show_session(message);
    for (std::uint32_t refusals = 0;; ++refusals) {
      if (began.inherited()) co_return began_before_fork();
      auto answer = co_await http_.send(message, by);
      if (answer) note_session(std::string{(*answer)["x-ms-session-token"]});
      if (!answer || (answer->result_int() != 429 && answer->result_int() != 449)) co_return answer;
      const auto asked = codec<std::uint32_t>::decode(std::string{(*answer)["x-ms-retry-after-ms"]});
      const deadline next =
          deadline_after(asked ? milliseconds{*asked} : doubled(milliseconds{5}, milliseconds{500}, refusals));
      if (next >= by) co_return answer;
      co_await sleep_until(next);
    }
  }

  // Under session consistency, these let a read see this client's own writes. One is `range:version#lsn#...`.
  void note_session(const std::string& token) {
    const auto progress = [](const std::string& text) { return std::strtoll(&text[text.find('#') + 1], nullptr, 10); };
    if (token.empty()) return;
    const std::scoped_lock lock{mutex_};
    std::string& known = sessions_[token.substr(0, token.find(':'))];
    if (progress(token) >= progress(known)) known = token;
  }

  void show_session(request& message) {
    std::string all;
    const std::scoped_lock lock{mutex_};
    for (const auto& [range, token] : sessions_) all += (all.empty() ? "" : ",") + token;
    if (!all.empty()) message.set("x-ms-session-token", all);
  }

  http_client http_;
  std::string link_;
  std::string key_;
  std::function<awaitable<std::string>()> token_;
  std::mutex mutex_;
  std::map<std::string, std::string> sessions_;
};

}  // namespace
}  // namespace cosmos

void open_cosmos(store& opened, std::string_view url, const store_options& options) {
  const store_url parsed{url, {"ca", "server_name", "tls"}};
  require(!parsed.host.empty() && parsed.path.size() == 2 && parsed.user.empty(), "a cosmos:// URL",
          "must be cosmos://[:key@]host/database/container");
  const std::optional<std::string> key = cosmos::from_base64(parsed.password);
  require(key.has_value(), "the key in a cosmos:// URL", "must be base64");
  require(parsed.password.empty() == (options.cosmos_token != nullptr), "Cosmos DB",
          "needs either a key in its URL or store_options::cosmos_token");
  const std::string tls = parsed.parameter("tls");
  require(tls.empty() || tls == "on" || tls == "off", "the parameter tls", "must be on or off");
  const char* const usual_port = tls == "off" ? "80" : "443";
  const auto home = std::make_shared<cosmos::container>(
      cosmos::gateway{opened.executor, parsed.host, parsed.port.empty() ? usual_port : parsed.port,
                      parsed.tls(tls != "off"), options.command_timeout},
      parsed, key.value_or(""), options.cosmos_token);
  opened.locks = std::make_shared<documents::locks>(home);
  opened.records = std::make_shared<documents::records>(home);
}

}  // namespace fencepost::detail
