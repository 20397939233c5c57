// The C library builds these on its own POSIX functions, which it calls where no definition of ours can see.
#include <pthread.h>
#include <sched.h>
#include <threads.h>

#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_c11_threads() {}

namespace {

int to_thread_result(int error) {
  switch (error) {
    case 0: return thrd_success;
    case EBUSY: return thrd_busy;
    case ETIMEDOUT: return thrd_timedout;
    case ENOMEM: return thrd_nomem;
    default: return thrd_error;
  }
}

struct c11_start {
  thrd_start_t function;
  void* argument;
};

void* run_c11_thread(void* given) {
  const c11_start start = *std::unique_ptr<c11_start>{static_cast<c11_start*>(given)};
  return reinterpret_cast<void*>(std::intptr_t{start.function(start.argument)});  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace

FENCEPOST_LIBC(int, thrd_create, (thrd_t * handle, thrd_start_t function, void* argument)) {
  if (current_machine == nullptr) return real_thrd_create(handle, function, argument);
  auto start = std::make_unique<c11_start>(c11_start{function, argument});
  const int error = pthread_create(handle, nullptr, run_c11_thread, start.get());
  if (error == 0) std::ignore = start.release();
  return to_thread_result(error);
}

FENCEPOST_LIBC(int, thrd_join, (thrd_t handle, int* result)) {
  if (current_machine == nullptr) return real_thrd_join(handle, result);
  void* returned = nullptr;
  const int error = pthread_join(handle, &returned);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<std::intptr_t>(returned));
  return to_thread_result(error);
}

FENCEPOST_LIBC(int, thrd_sleep, (const timespec* length, timespec* left)) {
  if (current_machine == nullptr) return real_thrd_sleep(length, left);
  return nanosleep(length, left) == 0 ? 0 : -2;
}

FENCEPOST_LIBC(void, thrd_yield, ()) { sched_yield(); }

FENCEPOST_LIBC(void, call_once, (pthread_once_t * flag, void (*function)())) { pthread_once(flag, function); }

// glibc's C11 types are its POSIX ones under other names.
#define FENCEPOST_C11(name, parameters, posix_name, ...)                                                      \
  FENCEPOST_LIBC(int, name, parameters) {                                                                     \
    return current_machine == nullptr ? real_##name(__VA_ARGS__) : to_thread_result(posix_name(__VA_ARGS__)); \
  }

FENCEPOST_C11(thrd_detach, (pthread_t handle), pthread_detach, handle)
FENCEPOST_C11(mtx_lock, (pthread_mutex_t * mutex), pthread_mutex_lock, mutex)
FENCEPOST_C11(mtx_trylock, (pthread_mutex_t * mutex), pthread_mutex_trylock, mutex)
FENCEPOST_C11(mtx_timedlock, (pthread_mutex_t * mutex, const timespec* time), pthread_mutex_timedlock, mutex, time)
FENCEPOST_C11(mtx_unlock, (pthread_mutex_t * mutex), pthread_mutex_unlock, mutex)
FENCEPOST_C11(cnd_signal, (pthread_cond_t * condition), pthread_cond_signal, condition)
FENCEPOST_C11(cnd_broadcast, (pthread_cond_t * condition), pthread_cond_broadcast, condition)
FENCEPOST_C11(cnd_wait, (pthread_cond_t * condition, pthread_mutex_t* mutex), pthread_cond_wait, condition, mutex)
FENCEPOST_C11(cnd_timedwait, (pthread_cond_t * condition, pthread_mutex_t* mutex, const timespec* time),
              pthread_cond_timedwait, condition, mutex, time)

}  // namespace fencepost::sim::detail
