#include "workloads/lease_watch.hpp"

namespace fencepost::properties::internal {
namespace {

model::result_name result_for(lease_status status) {
  constexpr std::array names{res::held, res::expired, res::revoked, res::released};
  return names.at(static_cast<std::size_t>(status));
}

awaitable<void> await_signal(std::shared_ptr<watched_lease> watched, awaitable<lease_status> until_lost) {
  const lease_status why = co_await std::move(until_lost);
  watched->note_signal(why);
}

bool safe_to_look(const watched_lease& watched, duration length) {
  const duration now = watched.run->now().own;
  if (watched.signalled || now < watched.promised) return true;
  // After a renewal that came too late, the library has looked for itself.
  return watched.held != nullptr && std::ranges::any_of(watched.run->store_calls(), [&](const model::store_call& each) {
           return each.verb == model::store_verb::renew && each.reply == model::store_reply::yes &&
                  now < each.start.own + (length * 9 / 10) && each.owner == watched.held->owner().text;
         });
}

// The last look comes just before the deadline, and one more after the signal shows that it was final.
awaitable<void> keep_looking(std::shared_ptr<watched_lease> watched) {
  const duration length = watched->run->options().length("lease");
  const bool looks_late = watched->run->options().on("looks_late");
  while (looks_late || safe_to_look(*watched, length)) {
    const duration left = watched->look();
    if (left == duration::zero()) break;
    co_await sleep_for(left > 1ms ? std::min(left - 1ms, length / 6) : length / 10);
  }
}

}  // namespace

std::shared_ptr<watched_lease> watched_lease::start(stage& run, const boost::asio::any_io_executor& executor,
                                                    call& acquire, const lease& granted, bool awaits_loss) {
  const duration left = granted.time_left();
  acquire.end(went_well, res::acquired, number_of(granted.token()), left);
  auto made = std::make_shared<watched_lease>(watched_lease{
      .run = &run, .name = granted.name(), .id = acquire.id(), .held = &granted, .promised = run.now().own + left});
  if (awaits_loss) start_beside(executor, await_signal(made, granted.until_lost()));
  start_beside(executor, keep_looking(made));
  return made;
}

duration watched_lease::look() {
  if (held == nullptr) return {};
  const bool was_signalled = signalled;
  const duration left = held->time_left();
  if (was_signalled) {
    run->note(child(act::status).with(result_for(held->status())).with(field::time_left, left));
  } else if (left > duration::zero() && run->now().own + left > promised + 1ms) {
    promised = run->now().own + left;
    run->note(child(act::look).with(field::time_left, left));
  }
  run->expect(held->held() == (left > duration::zero()), "truthful", "held() and time_left() disagree");
  return left;
}

void watched_lease::note_signal(lease_status why) {
  if (std::exchange(signalled, true)) return;
  run->reach("lease expired", why == lease_status::expired);
  run->reach("lease revoked", why == lease_status::revoked);
  run->note(child(act::signal).with(result_for(why)));
}

}  // namespace fencepost::properties::internal
