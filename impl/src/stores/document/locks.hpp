#pragma once

#include <map>
#include <mutex>

#include "stores/document/document.hpp"
#include "stores/purgeable.hpp"

namespace fencepost::detail::documents {

/// A lock is one document that is never removed, so that its token lasts.
class locks final : public purgeable_locks {
 public:
  explicit locks(std::shared_ptr<driver> home) : driver_{std::move(home)} {}

  awaitable<store_result<lock_answer>> acquire(const lock_request& request, deadline by) override;
  awaitable<store_result<bool>> renew(const lock_request& request, deadline by) override;
  awaitable<store_result<bool>> release(const lock_request& request, deadline by) override;
  awaitable<store_result<std::optional<lock_holder>>> inspect(const std::string& key, deadline by) override;
  awaitable<store_result<duration>> throttle(const throttle_request& request, deadline by) override;
  std::shared_ptr<void> watch(const owner_id& owner, const std::function<void(duration)>& wake) override;
  awaitable<store_result<void>> purge(const std::string& key, deadline by) override;

 private:
  template <class Answer>
  awaitable<store_result<Answer>> apply(const lock_request& request, deadline by,
                                        std::function<Answer(lock_rules&, const reading&)> rule);

  /// Whether this process has seen the document unchanged for its whole lease, which needs no clock of the store's.
  bool outwaited(const std::string& key, const reading& seen);

  std::shared_ptr<driver> driver_;
  std::mutex mutex_;
  std::map<std::string, std::pair<std::string, deadline>> first_seen_;
};

}  // namespace fencepost::detail::documents
