#include "stores/document/locks.hpp"

#include "common/wakeup.hpp"
#include "stores/document/lock_documents.hpp"

namespace fencepost::detail::documents {
namespace {

std::string lock_id(const std::string& key) { return "lock-" + key; }

}  // namespace

template <class Answer>
awaitable<store_result<Answer>> locks::apply(const lock_request& request, deadline by,
                                             std::function<Answer(lock_rules&, const reading&)> rule) {
  Answer answer{};
  const std::string id = lock_id(request.key);
  const driver::decision decide = [&](const reading& seen) -> std::optional<change> {
    lock_record lock = lock_in(seen);
    // The clock keeps tokens rising even if the document is restored from a backup.
    lock_rules rules{lock, request, {.now = seen.now, .margin = driver_->clock_margin(), .serial = seen.now.count()}};
    answer = rule(rules, seen);
    if (!rules.changed()) return std::nullopt;
    return change{.next = document_of(lock), .wake = rules.wake_ups()};
  };
  const auto done = co_await driver_->edit(id, decide, by);
  if (!done) co_return done.error();
  co_return answer;
}

// The reading may be old by now. The takeover is conditional on its etag, so that costs nothing.
bool locks::outwaited(const std::string& key, const reading& seen) {
  const std::scoped_lock lock{mutex_};
  if (seen.found.owner.empty() || driver_->clock_margin() < std::chrono::seconds{1}) {
    first_seen_.erase(key);
    return false;
  }
  if (first_seen_.size() >= 10'000) first_seen_.clear();
  auto& [etag, since] = first_seen_[key];
  if (std::exchange(etag, seen.etag) != seen.etag) since = steady_now();
  return steady_now() - since >= seen.found.length;
}

awaitable<store_result<lock_answer>> locks::acquire(const lock_request& request, deadline by) {
  return apply<lock_answer>(request, by, [this, &request](lock_rules& lock, const reading& seen) {
    if (outwaited(request.key, seen)) lock.lapse();
    const lock_answer answer = lock.acquire(driver_->wakes());
    if (answer.place != 0) driver_->listen();
    return answer;
  });
}

awaitable<store_result<bool>> locks::renew(const lock_request& request, deadline by) {
  return apply<bool>(request, by, [](lock_rules& lock, const reading& /*seen*/) { return lock.renew(); });
}

awaitable<store_result<bool>> locks::release(const lock_request& request, deadline by) {
  return apply<bool>(request, by, [](lock_rules& lock, const reading& /*seen*/) { return lock.release(); });
}

awaitable<store_result<std::optional<lock_holder>>> locks::inspect(const std::string& key, deadline by) {
  const lock_request request{.key = key};
  auto looking = apply<std::optional<lock_holder>>(
      request, by, [](lock_rules& lock, const reading& /*seen*/) { return lock.holder(); });
  co_return co_await std::move(looking);
}

awaitable<store_result<duration>> locks::throttle(const throttle_request& request, deadline by) {
  duration wait{};
  const std::string id = "rate-" + request.key;
  const driver::decision decide = [&](const reading& seen) {
    std::optional<change> log;
    wait = throttle_rule(seen, driver_->clock_margin(), request, log);
    return log;
  };
  const auto done = co_await driver_->edit(id, decide, by);
  if (!done) co_return done.error();
  co_return wait;
}

std::shared_ptr<void> locks::watch(const owner_id& owner, const std::function<void(duration)>& wake) {
  return driver_->watch(owner, wake);
}

awaitable<store_result<void>> locks::purge(const std::string& key, deadline by) {
  const std::string id = lock_id(key);
  const driver::decision remove = [](const reading& seen) {
    return seen.etag.empty() ? std::nullopt : std::optional{change{}};
  };
  co_return co_await driver_->edit(id, remove, by);
}

}  // namespace fencepost::detail::documents
