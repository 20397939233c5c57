#include "kernel/threads.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "kernel/invariant.hpp"
#include "kernel/kernel.hpp"

namespace fencepost::sim::detail {
namespace {

using thread_status = thread::status;

// A switch costs about as much real time as this many system calls.
constexpr std::uint64_t steps_per_switch = 25;

// How many failed waits a thread of a killed node gets in which to notice and end.
constexpr std::uint32_t max_failed_waits = 16;

constinit thread_local thread* current_thread = nullptr;

struct parking_lot {
  std::mutex mutex;
  std::vector<std::unique_ptr<thread>> threads;
  std::atomic<std::size_t> size = 0;
};

parking_lot& parked() {
  static auto* const lot = new parking_lot;  // Never destroyed: its threads still sleep on their batons at exit.
  return *lot;
}

template <class Field>
bool any_parked(Field thread::* field, Field value) {
  if (parked().size == 0) return false;
  const inside nowhere{nullptr};
  const std::scoped_lock lock{parked().mutex};
  return std::ranges::any_of(parked().threads, [&](const auto& each) { return (*each).*field == value; });
}

class wait_timeout final : public alarm {
 public:
  explicit wait_timeout(thread& waiter) : alarm{*waiter.home}, waiter_{&waiter} {}

  void fire() override {
    waiter_->home->world.record(event_kind::timer, *waiter_->home);
    thread_group::make_runnable(*waiter_, wait_result::timed_out);
  }

 private:
  thread* waiter_;
};

void switch_away(thread& self) {
  self.back.give();
  self.go.take();
}

// A thread keeps the baton through the destructors of its thread-local objects, and through `pthread_exit`, by giving
// it back from the destructor of a key. Setting the key again puts that after the destructors of other keys.
pthread_key_t exit_key() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* value) {
      thread& self = *static_cast<thread*>(value);
      if (self.exit_rounds++ == 0) {
        pthread_setspecific(exit_key(), &self);
        return;
      }
      self.state = thread_status::finished;
      self.home->world.waits.wake_all(&self);
      current_machine = nullptr;
      self.back.give();
    });
    return made;
  }();
  return key;
}

void* thread_main(void* value) {
  thread& self = *static_cast<thread*>(value);
  self.go.take();
  self.id = gettid();
  pthread_setspecific(exit_key(), &self);
  current_thread = &self;
  current_machine = self.home;
  return self.function(self.argument);
}

bool needs_another_thread(const thread& each) {
  return each.state == thread_status::waiting && each.waiting.key != nullptr && !each.waiting.deadline;
}

bool closes_cycle(const thread& self) {
  const thread* next = &self;
  // No chain is this long unless it runs into a cycle, which was reported when it closed.
  for (int hops = 0; hops < 10'000 && next != nullptr && needs_another_thread(*next); ++hops) {
    next = next->waiting.holder;
    if (next == &self) return true;
  }
  return false;
}

}  // namespace

bool thread_group::on_node_thread() { return current_thread != nullptr; }

thread& thread_group::self() {
  if (current_thread != nullptr) return *current_thread;
  if (!poller_) {
    poller_ = std::make_unique<thread>();
    poller_->home = home_;
    poller_->id = gettid();
  }
  return *poller_;
}

thread* thread_group::find(pthread_t handle) const {
  const auto found = std::ranges::find(threads_, handle, [](const auto& each) { return each->handle; });
  return found == threads_.end() ? nullptr : found->get();
}

const thread* thread_group::with_id(pid_t id) const {
  if (poller_ && poller_->id == id) return poller_.get();
  const auto found = std::ranges::find(threads_, id, [](const auto& each) { return each->id; });
  return found == threads_.end() ? nullptr : found->get();
}

int thread_group::create(pthread_t* handle, const pthread_attr_t* attributes, void* (*function)(void*),
                         void* argument) {
  self();
  auto made = std::make_unique<thread>();
  made->home = home_;
  made->number = created_++;
  made->function = function;
  made->argument = argument;

  // Every real thread is joinable, so that none is still exiting when the world is gone.
  pthread_attr_t joinable;
  pthread_attr_init(&joinable);
  if (attributes != nullptr) {
    int detach_state = 0;
    std::size_t stack_size = 0;
    pthread_attr_getdetachstate(attributes, &detach_state);
    pthread_attr_getstacksize(attributes, &stack_size);
    pthread_attr_setstacksize(&joinable, stack_size);
    made->detached = detach_state == PTHREAD_CREATE_DETACHED;
  }
  const inside nowhere{nullptr};
  const int error = pthread_create(&made->handle, &joinable, thread_main, made.get());
  pthread_attr_destroy(&joinable);
  if (error != 0) return error;
  *handle = made->handle;
  threads_.push_back(std::move(made));
  home_->wake();
  return 0;
}

int thread_group::join(pthread_t handle, void** result) {
  thread* target = find(handle);
  if (target == nullptr) return is_parked(handle) ? 0 : ESRCH;
  if (target == current_thread) return EDEADLK;
  if (target->state == thread_status::dormant) {
    // Whoever joins has probably just asked it to end.
    target->failed_waits = 0;
    target->state = thread_status::runnable;
  }
  while (target->state != thread_status::finished) {
    if (wait({.reason = wait_reason::join, .key = target, .holder = target}) == wait_result::killed) return 0;
  }
  return reap(*target, result);
}

int thread_group::detach(pthread_t handle) {
  thread* target = find(handle);
  if (target == nullptr) return is_parked(handle) ? 0 : ESRCH;
  target->detached = true;
  return target->state == thread_status::finished ? reap(*target, nullptr) : 0;
}

int thread_group::reap(thread& finished, void** result) {
  invariant(finished.state == thread_status::finished, "only a thread that has ended is reaped");
  const inside nowhere{nullptr};
  const int error = pthread_join(finished.handle, result);
  std::erase_if(threads_, [&](const auto& each) { return each.get() == &finished; });
  return error;
}

wait_result thread_group::wait(const wait_request& request) {
  if (request.deadline && request.deadline->value <= home_->read(request.deadline->clock)) {
    return wait_result::timed_out;
  }
  if (!home_->alive() && (request.key == nullptr || request.deadline)) return fail_wait(request);
  thread& waiter = self();
  invariant(waiter.state != thread_status::waiting, "a thread waits for one thing at a time");
  waiter.waiting = request;
  waiter.state = thread_status::waiting;
  if (request.key != nullptr) home_->world.waits.add(waiter);
  if (home_->alive() && closes_cycle(waiter)) {
    home_->world.fail(failure_kind::deadlock, *home_, "deadlock: a cycle of threads waits for locks or joins");
  }
  if (current_thread == nullptr) return wait_on_polling_stack(waiter);
  if (request.deadline) {
    if (!waiter.timeout) waiter.timeout = std::make_unique<wait_timeout>(waiter);
    waiter.timeout->set(*request.deadline);
  }
  switch_away(waiter);
  return waiter.result == wait_result::killed ? fail_wait(request) : waiter.result;
}

wait_result thread_group::wait_on_polling_stack(thread& poller) {
  while (poller.state == thread_status::waiting && run_one(false)) {
  }
  if (poller.state != thread_status::waiting) return poller.result;
  make_runnable(poller, wait_result::killed);
  if (!home_->alive() && poller.waiting.reason == wait_reason::join) return wait_result::killed;
  home_->world.fail_and_unwind(failure_kind::deadlock, *home_,
                               "deadlock: a handler blocks until time passes or another handler runs; "
                               "blocking code belongs on a thread or in add_process");
}

wait_result thread_group::fail_wait(const wait_request& request) {
  if (current_thread != nullptr && ++current_thread->failed_waits > max_failed_waits) lie_dormant();
  if (!request.deadline || request.reason == wait_reason::io) return wait_result::killed;
  // Loops that wait until a deadline reread the clock, so it has to get there.
  const duration left = request.deadline->value - home_->read(request.deadline->clock);
  home_->warp = saturating_add(home_->warp, std::max(left, duration::zero()));
  return wait_result::timed_out;
}

void thread_group::yield() {
  if (current_thread == nullptr) {
    run_one(false);
  } else if (home_->alive()) {
    switch_away(*current_thread);
  } else {
    fail_wait({.reason = wait_reason::sleep});
  }
}

void thread_group::lie_dormant() {
  current_thread->state = thread_status::dormant;
  switch_away(*current_thread);
}

void thread_group::make_runnable(thread& waiter, wait_result result) {
  invariant(waiter.state == thread_status::waiting, "only a thread that waits is woken");
  if (waiter.waiting.key != nullptr) waiter.home->world.waits.remove(waiter);
  if (waiter.timeout) waiter.timeout->clear();
  waiter.state = thread_status::runnable;
  waiter.result = result;
  waiter.home->wake();
}

bool thread_group::run_one(bool or_poll) {
  const auto runnable = [](const auto& each) { return each->state == thread_status::runnable; };
  const auto count = static_cast<std::uint64_t>(std::ranges::count_if(threads_, runnable));
  if (count == 0) return false;
  std::uint64_t choice = home_->draw(random_stream::scheduler) % (count + (or_poll ? 1 : 0));
  if (choice == count) return false;
  thread& chosen = **std::ranges::find_if(threads_, [&](const auto& each) { return runnable(each) && choice-- == 0; });
  home_->world.record(event_kind::thread, *home_, chosen.number);
  home_->world.count_step(*home_, steps_per_switch);
  invariant(&chosen != current_thread, "a thread does not hand the baton to itself");
  chosen.go.give();
  chosen.back.take();
  if (chosen.state == thread_status::finished && chosen.detached) reap(chosen, nullptr);
  return true;
}

void thread_group::wake_io() {
  const auto wake = [](thread& each) {
    if (each.state == thread_status::waiting && each.waiting.reason == wait_reason::io)
      make_runnable(each, wait_result::woken);
  };
  for (const auto& each : threads_) wake(*each);
  if (poller_) wake(*poller_);
}

void thread_group::check_for_deadlock() {
  // The first thread is the process's main function. Once it has returned, idle helpers are no deadlock.
  if (threads_.empty() || threads_.front()->state == thread_status::finished) return;
  const auto stuck = [](const auto& each) {
    return each->state == thread_status::finished || needs_another_thread(*each);
  };
  if (std::ranges::all_of(threads_, stuck)) {
    home_->world.fail(failure_kind::deadlock, *home_, "deadlock: every thread waits for another");
  }
}

void thread_group::interrupt_all() {
  for (const auto& each : threads_) {
    if (each->state == thread_status::waiting && !needs_another_thread(*each))
      make_runnable(*each, wait_result::killed);
  }
  while (run_one(false)) {
  }
}

void thread_group::park_survivors() {
  const inside nowhere{nullptr};
  for (auto& each : std::exchange(threads_, {})) {
    if (each->state == thread_status::finished) {
      pthread_join(each->handle, nullptr);
      continue;
    }
    if (each->state == thread_status::waiting) home_->world.waits.remove(*each);
    each->timeout.reset();
    const std::scoped_lock lock{parked().mutex};
    parked().threads.push_back(std::move(each));
    ++parked().size;
  }
  created_ = 0;
}

bool thread_group::is_parked(pthread_t handle) { return any_parked(&thread::handle, handle); }

bool thread_group::is_parked_id(pid_t id) { return any_parked(&thread::id, id); }

std::size_t thread_group::parked_count() { return parked().size; }

}  // namespace fencepost::sim::detail
