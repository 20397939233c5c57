// Work that a process does once, whichever node comes first, and which a kill must not leave half done.
#include <cxxabi.h>
#include <pthread.h>
#include <algorithm>

#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_initialisers() {}

namespace {

void begin_initialising(void* guard, lock_kind kind) {
  ++switches_held_off;
  current_machine->own_locks().add(guard, kind);
}

void end_initialising(const void* guard) {
  if (current_machine == nullptr) return;
  --switches_held_off;
  current_machine->own_locks().remove(guard);
}

}  // namespace

// A second caller must wait here, where the first can run on. Inside the real function it would keep the baton.
FENCEPOST_LIBC(int, pthread_once, (pthread_once_t * control, void (*function)())) {
  machine* host = current_machine;
  constexpr int glibc_done = 2;
  if (host == nullptr || *control == glibc_done) return real_pthread_once(control, function);
  wait_table& waits = host->world.waits;
  while (std::ranges::find(waits.running_once, control) != waits.running_once.end()) {
    host->threads.wait({.reason = wait_reason::lock, .key = control});
  }
  waits.running_once.push_back(control);
  begin_initialising(control, lock_kind::once);
  const auto leave = [&waits](pthread_once_t* done) {
    end_initialising(done);
    std::erase(waits.running_once, done);
    waits.wake_all(done);
  };
  const std::unique_ptr<pthread_once_t, decltype(leave)> running{control, leave};
  return real_pthread_once(control, function);
}

FENCEPOST_WEAK_LIBC(int, __cxa_guard_acquire, (abi::__guard * guard)) {
  const int must_initialise = real___cxa_guard_acquire(guard);
  if (must_initialise != 0 && current_machine != nullptr) begin_initialising(guard, lock_kind::static_guard);
  return must_initialise;
}

FENCEPOST_WEAK_LIBC(void, __cxa_guard_release, (abi::__guard * guard)) {
  real___cxa_guard_release(guard);
  end_initialising(guard);
}

FENCEPOST_WEAK_LIBC(void, __cxa_guard_abort, (abi::__guard * guard)) {
  real___cxa_guard_abort(guard);
  end_initialising(guard);
}

}  // namespace fencepost::sim::detail
