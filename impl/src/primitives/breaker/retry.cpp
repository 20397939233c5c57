#include <boost/asio/this_coro.hpp>
#include <fencepost/retry.hpp>

#include "common/job.hpp"
#include "common/require.hpp"
#include "primitives/retrying.hpp"

namespace fencepost {

void detail::validate(const retry_options& options) {
  require_length(options.first_delay, "first_delay");
  if (options.max_delay != forever) require_length(options.max_delay, "max_delay");
  require(options.max_delay >= options.first_delay, "max_delay", "must be at least first_delay");
  require(options.attempt_timeout > duration::zero(), "attempt_timeout", "must be positive");
  require(options.timeout > duration::zero(), "timeout", "must be positive");
}

struct retry_policy::state {
  retry_options options;
  std::shared_ptr<const detail::backoff> delays;
  detail::entropy rng;
};

retry_policy::retry_policy(retry_options options)
    : retry_policy{std::move(options), std::make_shared<detail::backoff>()} {}

retry_policy::retry_policy(retry_options options, std::shared_ptr<const detail::backoff> delays)
    : state_{std::make_shared<state>()} {
  detail::validate(options);
  state_->options = std::move(options);
  state_->delays = std::move(delays);
}

awaitable<void> retry_policy::run(std::shared_ptr<state> policy, detail::operation attempt) {
  const retry_options& options = policy->options;
  const boost::asio::cancellation_state cancellation = co_await boost::asio::this_coro::cancellation_state;
  const deadline by = deadline_after(options.timeout);
  for (std::uint32_t failures = 0;; ++failures) {
    deadline next;
    try {
      co_await detail::with_deadline(detail::invoking(attempt), std::min(by, deadline_after(options.attempt_timeout)));
      co_return;
    } catch (...) {
      if (cancellation.cancelled() != boost::asio::cancellation_type::none) detail::throw_cancelled();
      if (failures == options.retries || (options.retry_if && !options.retry_if(std::current_exception()))) throw;
      next = deadline_after(policy->rng.jittered(policy->delays->delay(options, failures)));
      if (next >= by) throw;
    }
    co_await detail::sleep_until(next);
  }
}

}  // namespace fencepost
