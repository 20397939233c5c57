#include "stores/redis/client.hpp"
#include "common/fork.hpp"

namespace fencepost::detail::redis {
namespace {

std::string format_script(std::string_view verb, std::string_view body, const script_call& script) {
  const std::string key_count = std::to_string(script.keys.size());
  std::vector<std::string_view> words;
  words.reserve(3 + script.keys.size() + script.arguments.size());
  words.assign({verb, body, key_count});
  words.insert(words.end(), script.keys.begin(), script.keys.end());
  words.insert(words.end(), script.arguments.begin(), script.arguments.end());
  return format_command(words);
}

bool failed_with(const store_result<reply>& answer, std::string_view code) {
  return !answer && answer.error().message.starts_with("Redis answered: " + std::string{code});
}

}  // namespace

client::~client() { close_all("the store was closed"); }

std::shared_ptr<connection> client::connection_for_caches(connection_settings settings) {
  settings.carries_values = true;
  return std::make_shared<connection>(settings);
}

void client::close_all(std::string_view why) {
  commands_->close(why);
  cache_->close(why);
  wakeups_->close(why);
}

std::string client::digest_of(const std::string* source) {
  const std::scoped_lock lock{mutex_};
  const auto known = digests_.find(source);
  return known == digests_.end() ? std::string{} : known->second;
}

void client::forget_scripts() {
  const std::scoped_lock lock{mutex_};
  digests_.clear();
}

void client::leave_replica() { close_all("it has become a replica"); }

awaitable<store_result<reply>> client::evaluate(const script_call& script, deadline by) {
  const birth began;
  connection& link = script.for_a_cache ? *cache_ : *commands_;
  store_result<reply> answer;
  std::string digest = digest_of(script.source);
  if (!digest.empty()) {
    answer = co_await link.call(format_script("EVALSHA", digest, script), by);
    if (failed_with(answer, "NOSCRIPT") && !began.inherited()) {
      forget_scripts();
      digest = digest_of(script.source);
    }
  }
  if (digest.empty()) {
    // Pipelined, so that learning the digest costs no round trip.
    const auto load = link.submit(format_command({"SCRIPT", "LOAD", *script.source}), by);
    answer = co_await link.call(format_script("EVAL", *script.source, script), by);
    if (load->changed.epoch() != 0 && load->answer && load->answer->has_value()) {
      const std::scoped_lock lock{mutex_};
      digests_[script.source] = text_of(***load->answer);
    }
  }
  if (failed_with(answer, "READONLY")) leave_replica();
  co_return answer;
}

}  // namespace fencepost::detail::redis
