// Locks and semaphores keep their real state and only the waiting is simulated, so code outside the nodes can share
// them. Condition variables and futexes hold no state worth sharing, and are simulated whole.
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstring>

#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_synchronisation() {}

namespace {

using wait_limit = std::optional<local_time>;

wait_limit deadline_on(clockid_t clock, const timespec* time) {
  return time == nullptr ? wait_limit{}
                         : local_time{to_clock_kind(clock), time->tv_sec < 0 ? duration{} : to_duration(*time)};
}

bool is_bad_deadline(const timespec* time) { return time != nullptr && !is_valid(timespec{0, time->tv_nsec}); }

void offer_switch(machine& host) {
  if (host.has_threads) host.threads.maybe_switch();
}

// OpenSSL takes more locks the first time that a process uses it, so a switch at one would not repeat.
void offer_switch(machine& host, const void* caller) {
  if (host.has_threads && !is_in_library(caller, "libcrypto")) host.threads.maybe_switch();
}

int note_taken(void* lock, lock_kind kind, int error) {
  if (error == 0) current_machine->own_locks().add(lock, kind);
  return error;
}

void note_released(machine& host, const void* lock) {
  host.own_locks().remove(lock);
  host.world.waits.wake_all(lock);
}

/// Goes to the real function, with no switch and no note.
template <class Function, class Lock>
int really(Function function, Lock* lock) {
  const inside nowhere{nullptr};
  const int error = function(lock);
  return error;
}

template <class Try>
int acquire(machine& host, const void* lock, wait_limit until, Try try_once) {
  int error = try_once();
  while (error == EBUSY) {
    const wait_result woken = host.threads.wait({.reason = wait_reason::lock, .key = lock, .deadline = until});
    error = try_once();
    if (error == EBUSY && woken == wait_result::timed_out) return ETIMEDOUT;
  }
  return error;
}

bool held_inside(const kernel& world, pid_t holder) {
  return holder == gettid() || std::ranges::any_of(world.machines(), [&](const auto& each) {
           return each->threads.with_id(holder) != nullptr;
         });
}

int lock_mutex(machine& host, pthread_mutex_t* mutex, wait_limit until) {
  for (;;) {
    const int error = really(pthread_mutex_trylock, mutex);
    if (error != EBUSY) return note_taken(mutex, lock_kind::mutex, error);
    const pid_t holder = mutex->__data.__owner;
    if ((mutex->__data.__kind & 3) == PTHREAD_MUTEX_ERRORCHECK && holder == gettid()) return EDEADLK;
    // A real thread has it, and will let go in real time.
    if (!held_inside(host.world, holder)) return note_taken(mutex, lock_kind::mutex, really(pthread_mutex_lock, mutex));
    const wait_request request{wait_reason::lock, mutex, until, host.threads.with_id(holder)};
    if (host.threads.wait(request) == wait_result::timed_out) return ETIMEDOUT;
  }
}

// These two stand apart so that the common case, a node with no threads, needs no stack frame.
[[gnu::noinline]] int lock_among_threads(machine& host, pthread_mutex_t* mutex, wait_limit until = {}) {
  offer_switch(host);
  return lock_mutex(host, mutex, until);
}

[[gnu::noinline]] int unlock_among_threads(machine& host, pthread_mutex_t* mutex) {
  note_released(host, mutex);
  const int error = really(pthread_mutex_unlock, mutex);
  offer_switch(host);
  return error;
}

// No switch comes between the unlock and the wait, which would lose a notification.
int wait_on_condition(machine& host, pthread_cond_t* condition, pthread_mutex_t* mutex, wait_limit until) {
  note_released(host, mutex);
  if (const int error = really(pthread_mutex_unlock, mutex); error != 0) return error;
  const wait_result woken = host.threads.wait({.reason = wait_reason::condition, .key = condition, .deadline = until});
  lock_mutex(host, mutex, {});
  return woken == wait_result::timed_out ? ETIMEDOUT : 0;
}

int lock_rwlock(machine& host, pthread_rwlock_t* lock, int (*try_once)(pthread_rwlock_t*), wait_limit until,
                const void* caller = nullptr) {
  offer_switch(host, caller);
  return note_taken(lock, lock_kind::shared_mutex, acquire(host, lock, until, [=] { return really(try_once, lock); }));
}

// A caller may spin on this, so it counts as a step.
template <class Try, class Lock>
int try_lock(machine& host, Try try_once, Lock* lock, lock_kind kind) {
  host.world.count_step(host);
  offer_switch(host);
  return note_taken(const_cast<std::remove_cv_t<Lock>*>(lock), kind, really(try_once, lock));
}

int take_from(machine& host, sem_t* semaphore, wait_limit until) {
  offer_switch(host);
  return finish(-acquire(host, semaphore, until, [semaphore] { return sem_trywait(semaphore) == 0 ? 0 : EBUSY; }));
}

int notified(const void* key, int error) {
  if (machine* host = current_machine) {
    host->world.waits.wake_all(key);
    offer_switch(*host);
  }
  return error;
}

}  // namespace

syscall_result futex(machine& host, const std::uint32_t* word, int operation, std::uint32_t value,
                     const timespec* time) {
  const int command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) {
    const int woken = host.world.waits.wake(word, static_cast<int>(value));
    offer_switch(host);
    return woken;
  }
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) {
    return host.refuse("futex operation " + std::to_string(command));
  }
  if (time != nullptr && !is_valid(*time)) return -EINVAL;
  if (*word != value) return -EAGAIN;
  wait_limit until = deadline_on((operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC, time);
  if (until && command == FUTEX_WAIT) until = host.after(until->value);
  const wait_result woken = host.threads.wait({.reason = wait_reason::condition, .key = word, .deadline = until});
  return woken == wait_result::timed_out ? -ETIMEDOUT : 0;
}

FENCEPOST_LIBC(int, pthread_mutex_lock, (pthread_mutex_t * mutex)) {
  machine* host = current_machine;
  if (host != nullptr) {
    if (host->has_threads || __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 0 ||
        !host->handler_locks.add_if_room(mutex, lock_kind::mutex)) [[unlikely]]
      return lock_among_threads(*host, mutex);
  }
  return real_pthread_mutex_lock(mutex);
}

FENCEPOST_LIBC(int, pthread_mutex_trylock, (pthread_mutex_t * mutex)) {
  if (current_machine == nullptr) return real_pthread_mutex_trylock(mutex);
  return try_lock(*current_machine, pthread_mutex_trylock, mutex, lock_kind::mutex);
}

FENCEPOST_LIBC(int, pthread_mutex_clocklock, (pthread_mutex_t * mutex, clockid_t clock, const timespec* time)) {
  machine* host = enter_node();
  if (host == nullptr) return real_pthread_mutex_clocklock(mutex, clock, time);
  if (is_bad_deadline(time)) return pthread_mutex_trylock(mutex) == 0 ? 0 : EINVAL;
  return lock_among_threads(*host, mutex, deadline_on(clock, time));
}

FENCEPOST_LIBC(int, pthread_mutex_timedlock, (pthread_mutex_t * mutex, const timespec* time)) {
  if (current_machine == nullptr) return real_pthread_mutex_timedlock(mutex, time);
  return fencepost_pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}

FENCEPOST_LIBC(int, pthread_mutex_unlock, (pthread_mutex_t * mutex)) {
  machine* host = current_machine;
  if (host != nullptr) {
    if (host->has_threads || !host->world.waits.empty() || !host->handler_locks.remove_if_latest(mutex)) [[unlikely]]
      return unlock_among_threads(*host, mutex);
  }
  return real_pthread_mutex_unlock(mutex);
}

FENCEPOST_LIBC(int, pthread_cond_wait, (pthread_cond_t * condition, pthread_mutex_t* mutex)) {
  machine* host = enter_node();
  return host == nullptr ? real_pthread_cond_wait(condition, mutex) : wait_on_condition(*host, condition, mutex, {});
}

FENCEPOST_LIBC(int, pthread_cond_clockwait,
               (pthread_cond_t * condition, pthread_mutex_t* mutex, clockid_t clock, const timespec* time)) {
  machine* host = enter_node();
  if (host == nullptr) return real_pthread_cond_clockwait(condition, mutex, clock, time);
  return is_bad_deadline(time) ? EINVAL : wait_on_condition(*host, condition, mutex, deadline_on(clock, time));
}

FENCEPOST_LIBC(int, pthread_cond_timedwait,
               (pthread_cond_t * condition, pthread_mutex_t* mutex, const timespec* time)) {
  if (current_machine == nullptr) return real_pthread_cond_timedwait(condition, mutex, time);
  const bool monotonic = (condition->__data.__wrefs & 2U) != 0;  // Where glibc keeps pthread_condattr_setclock.
  return fencepost_pthread_cond_clockwait(condition, mutex, monotonic ? CLOCK_MONOTONIC : CLOCK_REALTIME, time);
}

FENCEPOST_LIBC(int, pthread_cond_signal, (pthread_cond_t * condition)) {
  machine* host = current_machine;
  if (host == nullptr) return real_pthread_cond_signal(condition);
  const int error = host->world.waits.wake(condition, 1) > 0 ? 0 : real_pthread_cond_signal(condition);
  offer_switch(*host);
  return error;
}

FENCEPOST_LIBC(int, pthread_cond_broadcast, (pthread_cond_t * condition)) {
  return notified(condition, real_pthread_cond_broadcast(condition));
}

FENCEPOST_LIBC(int, pthread_rwlock_rdlock, (pthread_rwlock_t * lock)) {
  if (current_machine == nullptr) return real_pthread_rwlock_rdlock(lock);
  return lock_rwlock(*current_machine, lock, pthread_rwlock_tryrdlock, {}, __builtin_return_address(0));
}

FENCEPOST_LIBC(int, pthread_rwlock_wrlock, (pthread_rwlock_t * lock)) {
  if (current_machine == nullptr) return real_pthread_rwlock_wrlock(lock);
  return lock_rwlock(*current_machine, lock, pthread_rwlock_trywrlock, {}, __builtin_return_address(0));
}

FENCEPOST_LIBC(int, pthread_rwlock_tryrdlock, (pthread_rwlock_t * lock)) {
  if (current_machine == nullptr) return real_pthread_rwlock_tryrdlock(lock);
  return try_lock(*current_machine, pthread_rwlock_tryrdlock, lock, lock_kind::shared_mutex);
}

FENCEPOST_LIBC(int, pthread_rwlock_trywrlock, (pthread_rwlock_t * lock)) {
  if (current_machine == nullptr) return real_pthread_rwlock_trywrlock(lock);
  return try_lock(*current_machine, pthread_rwlock_trywrlock, lock, lock_kind::shared_mutex);
}

FENCEPOST_LIBC(int, pthread_rwlock_clockrdlock, (pthread_rwlock_t * lock, clockid_t clock, const timespec* time)) {
  machine* host = enter_node();
  if (host == nullptr) return real_pthread_rwlock_clockrdlock(lock, clock, time);
  return is_bad_deadline(time) ? EINVAL : lock_rwlock(*host, lock, pthread_rwlock_tryrdlock, deadline_on(clock, time));
}

FENCEPOST_LIBC(int, pthread_rwlock_clockwrlock, (pthread_rwlock_t * lock, clockid_t clock, const timespec* time)) {
  machine* host = enter_node();
  if (host == nullptr) return real_pthread_rwlock_clockwrlock(lock, clock, time);
  return is_bad_deadline(time) ? EINVAL : lock_rwlock(*host, lock, pthread_rwlock_trywrlock, deadline_on(clock, time));
}

FENCEPOST_LIBC(int, pthread_rwlock_timedrdlock, (pthread_rwlock_t * lock, const timespec* time)) {
  if (current_machine == nullptr) return real_pthread_rwlock_timedrdlock(lock, time);
  return fencepost_pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, time);
}

FENCEPOST_LIBC(int, pthread_rwlock_timedwrlock, (pthread_rwlock_t * lock, const timespec* time)) {
  if (current_machine == nullptr) return real_pthread_rwlock_timedwrlock(lock, time);
  return fencepost_pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, time);
}

FENCEPOST_LIBC(int, pthread_rwlock_unlock, (pthread_rwlock_t * lock)) {
  machine* host = current_machine;
  const int error = real_pthread_rwlock_unlock(lock);
  if (host == nullptr) return error;
  note_released(*host, lock);
  offer_switch(*host, __builtin_return_address(0));
  return error;
}

FENCEPOST_LIBC(int, pthread_spin_trylock, (pthread_spinlock_t * lock)) {
  if (current_machine == nullptr) return real_pthread_spin_trylock(lock);
  return try_lock(*current_machine, pthread_spin_trylock, lock, lock_kind::spin);
}

FENCEPOST_LIBC(int, pthread_spin_lock, (pthread_spinlock_t * lock)) {
  machine* host = current_machine;
  if (host == nullptr) return real_pthread_spin_lock(lock);
  offer_switch(*host);
  void* const key = const_cast<int*>(lock);
  return note_taken(key, lock_kind::spin, acquire(*host, key, {}, [lock] { return real_pthread_spin_trylock(lock); }));
}

FENCEPOST_LIBC(int, pthread_spin_unlock, (pthread_spinlock_t * lock)) {
  const int error = real_pthread_spin_unlock(lock);
  if (machine* host = current_machine) {
    note_released(*host, const_cast<int*>(lock));
    offer_switch(*host);
  }
  return error;
}

FENCEPOST_LIBC(int, pthread_barrier_wait, (pthread_barrier_t * barrier)) {
  machine* host = enter_node();
  if (host == nullptr) return real_pthread_barrier_wait(barrier);
  // How glibc's begins. The real `pthread_barrier_destroy` is content if none has arrived.
  struct layout {
    unsigned arrived, round, count;
  }& state = *reinterpret_cast<layout*>(barrier);
  if (++state.arrived == state.count) {
    state.arrived = 0;
    return notified(barrier, PTHREAD_BARRIER_SERIAL_THREAD);
  }
  host->threads.wait({.reason = wait_reason::condition, .key = barrier});
  return 0;
}

FENCEPOST_LIBC(int, sem_wait, (sem_t * semaphore)) {
  machine* host = enter_node();
  return host == nullptr ? real_sem_wait(semaphore) : take_from(*host, semaphore, {});
}

FENCEPOST_LIBC(int, sem_clockwait, (sem_t * semaphore, clockid_t clock, const timespec* time)) {
  machine* host = enter_node();
  if (host == nullptr) return real_sem_clockwait(semaphore, clock, time);
  return is_bad_deadline(time) ? finish(-EINVAL) : take_from(*host, semaphore, deadline_on(clock, time));
}

FENCEPOST_LIBC(int, sem_timedwait, (sem_t * semaphore, const timespec* time)) {
  if (current_machine == nullptr) return real_sem_timedwait(semaphore, time);
  return fencepost_sem_clockwait(semaphore, CLOCK_REALTIME, time);
}

FENCEPOST_LIBC(int, sem_post, (sem_t * semaphore)) { return notified(semaphore, real_sem_post(semaphore)); }

}  // namespace fencepost::sim::detail
