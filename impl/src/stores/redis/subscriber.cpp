#include "stores/redis/subscriber.hpp"

#include <fencepost/cache/codec.hpp>

#include "common/backoff.hpp"
#include "common/job.hpp"

namespace fencepost::detail::redis {

std::shared_ptr<void> subscriber::watch(const owner_id& owner, std::function<void(duration)> wake) {
  const std::scoped_lock lock{mutex_};
  const auto place = watchers_.insert_or_assign(owner.text, std::move(wake)).first;
  return {this, [self = shared_from_this(), place](void* /*unowned*/) {
            const std::scoped_lock held{self->mutex_};
            self->watchers_.erase(place);
            if (self->watchers_.empty() && self->running_) self->changed.notify();
          }};
}

void subscriber::start() {
  {
    const std::scoped_lock lock{mutex_};
    if (std::exchange(running_, true)) return;
    if (!link_) {
      link_ = std::make_shared<connection>(settings_, [weak = weak_from_this()](const redisReply* message) {
        if (const auto self = weak.lock()) self->hear(message);
      });
    }
  }
  spawn(settings_.executor, keeping(shared_from_this(), keep_subscribed()));
}

void subscriber::close(std::string_view why) {
  std::unique_lock lock{mutex_};
  const auto link = link_;
  lock.unlock();
  if (link) link->close(why);
}

// A message is the microseconds after which to ask, a space, and the owner.
void subscriber::hear(const redisReply* message) {
  const std::scoped_lock lock{mutex_};
  if (message == nullptr) {
    ++losses_;
    return changed.notify();
  }
  last_heard_ = steady_now();
  const std::string_view text = text_at(*message, 2);
  const std::size_t space = text.find(' ');
  const auto delay = codec<std::uint32_t>::decode(text.substr(0, space));
  const auto watcher = watchers_.find(text.substr(space + 1));
  if (delay && watcher != watchers_.end()) watcher->second(std::chrono::microseconds{*delay});
}

void subscriber::wake_all(duration after) {
  for (const auto& [owner, wake] : watchers_) wake(rng_.jittered(after));
}

awaitable<void> subscriber::keep_subscribed() {
  using std::chrono::milliseconds;
  const auto self = shared_from_this();
  const duration longest_silence = 5 * settings_.command_timeout;
  deadline next_try;
  std::uint32_t failures = 0;
  for (bool listening = false;;) {
    const std::uint64_t seen = changed.epoch();
    std::unique_lock lock{mutex_};
    const bool wanted = !watchers_.empty();
    running_ = wanted || listening;
    if (!running_) co_return;
    const std::uint64_t losses = losses_;
    const bool subscribed = subscribed_at_ == losses;
    const deadline due = subscribed ? last_heard_ + longest_silence : next_try;
    lock.unlock();

    if (wanted != listening) {
      link_->listen(listening = wanted);
    } else if (steady_now() < due) {
      co_await wait_on(self, seen, due);
    } else {
      // Subscribing again is harmless, so it also serves as the probe of a silent connection.
      std::string command = format_command({"SUBSCRIBE", "fencepost:wake:" + id()});
      const bool answered = (co_await link_->call(std::move(command), deadline::max())).has_value();
      const duration pause = answered ? duration{} : doubled(milliseconds{20}, settings_.command_timeout / 2, failures);
      failures = answered ? 0 : failures + 1;
      next_try = deadline_after(std::max<duration>(pause, milliseconds{1}));
      lock.lock();
      last_heard_ = steady_now();
      subscribed_at_ = answered ? std::optional{losses} : std::nullopt;
      // Waiters may have missed a wake-up, and until there is a subscription they have to poll.
      if (!subscribed || !answered) wake_all(pause);
    }
  }
}

}  // namespace fencepost::detail::redis
