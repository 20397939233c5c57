#include "servers/cosmos/account.hpp"

#include <fmt/chrono.h>
#include <openssl/hmac.h>

#include <boost/algorithm/string/case_conv.hpp>
#include <nlohmann/json.hpp>

namespace fencepost::sim::detail {
namespace {

namespace http = boost::beast::http;

constexpr std::string_view container_path = "/dbs/app/colls/locks/docs";

cosmos_account::response reply_with(unsigned status, std::string_view message) {
  cosmos_account::response made;
  made.result(status);
  if (!message.empty()) made.body() = nlohmann::json{{"message", message}}.dump();
  return made;
}

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char each : text) {
    const bool plain = std::isalnum(static_cast<unsigned char>(each)) != 0 || std::strchr("-._~", each) != nullptr;
    encoded += plain ? std::string{each} : fmt::format("%{:02X}", each);
  }
  return encoded;
}

}  // namespace

std::string base64_for_url(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return percent_encoded(text);
}

bool cosmos_account::is_authorized(const request& asked, std::string_view link, std::time_t now) const {
  const std::string date{asked["x-ms-date"]};
  std::tm sent{};
  if (strptime(date.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &sent) == nullptr || std::abs(timegm(&sent) - now) > 900) {
    return false;
  }
  const std::string text = fmt::format("{}\ndocs\n{}\n{}\n\n", boost::to_lower_copy(std::string{asked.method_string()}),
                                       link, boost::to_lower_copy(date));
  std::string mac(32, '\0');
  HMAC(EVP_sha256(), options.key.data(), static_cast<int>(options.key.size()),
       reinterpret_cast<const unsigned char*>(text.data()), text.size(), reinterpret_cast<unsigned char*>(mac.data()),
       nullptr);
  const std::string given{asked[http::field::authorization]};
  return given == percent_encoded("type=master&ver=1.0&sig=") + base64_for_url(mac) ||
         (!options.token.empty() && given == percent_encoded("type=aad&ver=1.0&sig=" + options.token));
}

cosmos_account::response cosmos_account::change(const request& asked, std::string id, std::time_t now) {
  const bool creates = asked.method() == http::verb::post;
  auto body = nlohmann::json::parse(asked.body(), nullptr, false);
  if (creates && body.is_object() && body["id"].is_string()) id = body["id"];
  const bool removes = asked.method() == http::verb::delete_;
  if (id.empty() || id.size() > 255 || id.find_first_of("/\\?#") != std::string::npos ||
      (!removes && (!body.is_object() || body["id"] != id))) {
    return reply_with(400, "The document or its id is invalid");
  }
  if (asked["x-ms-documentdb-partitionkey"] != nlohmann::json::array({id}).dump()) {
    return reply_with(400, "The partition key is not the document's");
  }
  const auto found = documents.find(id);
  if (creates && found != documents.end()) return reply_with(409, "The id is taken");
  if (!creates && found == documents.end()) return reply_with(404, "There is no such document");
  const auto expected = asked[http::field::if_match];
  if (!creates && !expected.empty() && expected != found->second.etag) return reply_with(412, "The etag differs");
  ++changes_;
  if (removes) {
    documents.erase(found);
    return reply_with(204, {});
  }
  body["_ts"] = now;
  body["_etag"] = fmt::format("\"{:016x}\"", changes_);
  response made = reply_with(creates ? 201 : 200, {});
  made.body() = body.dump();
  documents[id] = {body["_etag"], made.body()};
  return made;
}

cosmos_account::response cosmos_account::route(const request& asked, std::time_t now) {
  const std::string path{asked.target()};
  const bool creates = asked.method() == http::verb::post;
  const std::string link = path.substr(1, creates ? path.rfind('/') - 1 : std::string::npos);
  if (!is_authorized(asked, link, now)) return reply_with(401, "The request is not signed as it should be");
  if (!path.starts_with(container_path)) {
    response missing = reply_with(404, "There is no such container");
    missing.set("x-ms-substatus", "1003");
    return missing;
  }
  const bool reads = asked.method() == http::verb::get;
  if (options.throttle_one_in != 0 && rng_.one_in(options.throttle_one_in)) {
    ++throttled;
    if (!reads && rng_.one_in(2)) return reply_with(449, "Retry");
    response busy = reply_with(429, "The request rate is too large");
    busy.set("x-ms-retry-after-ms", std::to_string(rng_.between(1, 10)));
    return busy;
  }
  const std::string id = path.substr(std::min(path.size(), container_path.size() + 1));
  if (!reads) return change(asked, id, now);
  const auto found = documents.find(id);
  if (found == documents.end()) return reply_with(404, "There is no such document");
  response made = reply_with(200, {});
  made.body() = found->second.json;
  return made;
}

cosmos_account::response cosmos_account::answer(const request& asked, std::time_t now) {
  ++requests;
  response made = route(asked, now);
  std::tm parts{};
  made.set(http::field::date, fmt::format("{:%a, %d %b %Y %H:%M:%S} GMT", *gmtime_r(&now, &parts)));
  made.set("x-ms-session-token", fmt::format("0:-1#{}", changes_));
  made.prepare_payload();
  return made;
}

}  // namespace fencepost::sim::detail
