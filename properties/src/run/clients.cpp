#include <boost/asio/as_tuple.hpp>
#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <fencepost/model/vocabulary.hpp>
#include <fencepost/sim/node.hpp>

#include "run/state.hpp"

namespace fencepost::properties::internal {
namespace {

namespace asio = boost::asio;

awaitable<void> with_patience(awaitable<void> work, duration patience) {
  const auto executor = co_await asio::this_coro::executor;
  const auto signal = std::make_shared<asio::cancellation_signal>();
  asio::steady_timer timer{executor, patience};
  timer.async_wait([waiting = std::weak_ptr{signal}](boost::system::error_code error) {
    if (const auto still = waiting.lock(); still && !error) still->emit(asio::cancellation_type::terminal);
  });
  try {
    co_await asio::co_spawn(executor, std::move(work),
                            asio::bind_cancellation_slot(signal->slot(), asio::use_awaitable));
  } catch (const boost::system::system_error& error) {
    if (error.code() != asio::error::operation_aborted) throw;
  }
}

// The frame that performs a step owns the actor, because a kill destroys frames in no set order.
awaitable<void> perform_owning(std::shared_ptr<actor> process, const step& next) { co_await process->perform(next); }

awaitable<void> take_step(std::shared_ptr<actor> process, const step& next) {
  if (next.action == "wait") return sleep_for(next.length);
  awaitable<void> work = perform_owning(std::move(process), next);
  if (next.patience == duration::zero()) return sim::cancellable(std::move(work));
  return with_patience(std::move(work), next.patience);
}

awaitable<void> live(stage_state& state, client_state& self) {
  const auto executor = co_await asio::this_coro::executor;
  const std::shared_ptr<actor> process = state.make_actor(executor);
  self.process = process;
  asio::steady_timer idle{executor, asio::steady_timer::time_point::max()};
  const auto on_end = [&self, &idle](const std::exception_ptr& thrown) {
    if (thrown) std::rethrow_exception(thrown);
    if (--self.open_steps == 0) idle.cancel();
  };
  while (self.next_step < self.script->steps.size()) {
    const step& next = self.script->steps[self.next_step++];
    if (next.background) {
      ++self.open_steps;
      asio::co_spawn(executor, take_step(process, next), on_end);
    } else {
      co_await take_step(process, next);
    }
  }
  const auto quietly = asio::as_tuple(asio::use_awaitable);
  if (self.open_steps > 0) co_await idle.async_wait(quietly);
  co_await process->finish();
  self.done = true;
  co_await idle.async_wait(quietly);
}

awaitable<void> seek_progress(stage_state& state, client_state& self) {
  const std::shared_ptr<actor> process = self.process.lock();
  call recovery = state.view.begin(model::entry{model::act::recover});
  while (!co_await process->progress()) co_await sleep_for(std::chrono::milliseconds{100});
  recovery.end(model::outcome::ok);
  self.done = true;
}

}  // namespace

void start_clients(stage_state& state) {
  state.clients.reserve(state.script.clients.size());
  for (const client& script : state.script.clients) {
    client_state& self = state.clients.emplace_back(client_state{.script = &script});
    self.node = &state.world.add_node(script.name, [&state, &self] {
      state.close_operations(self.script->name);
      self.open_steps = 0;
      self.done = false;
      return live(state, self);
    });
  }
}

void await_progress(stage_state& state, duration bound) {
  for (client_state& self : state.clients) {
    if (std::exchange(self.done, false) && self.node->alive()) {
      self.node->spawn([&state, &self] { return seek_progress(state, self); });
    } else {
      model::entry stuck{model::act::recover, "a step never ended"};
      stuck.node = self.script->name;
      stuck.how = model::outcome::failed;
      state.view.note(std::move(stuck));
    }
  }
  state.world.run_until([&] { return std::ranges::all_of(state.clients, &client_state::done); }, bound);
}

void audit_clients(stage_state& state) {
  for (client_state& self : state.clients) {
    if (!self.node->alive()) continue;
    self.node->spawn([&self]() -> awaitable<void> {
      self.process.lock()->audit();
      co_return;
    });
  }
  state.world.run_for(std::chrono::milliseconds{1});
}

}  // namespace fencepost::properties::internal
