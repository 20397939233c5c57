// System calls made by number. Each goes to its wrapper, or is harmless and goes to Linux, or stops the run.
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <algorithm>
#include <array>

#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_raw_calls() {}

namespace {

// These only ask, or concern memory and priorities.
constexpr std::array harmless_calls{SYS_gettid,
                                    SYS_getuid,
                                    SYS_geteuid,
                                    SYS_getgid,
                                    SYS_getegid,
                                    SYS_capget,
                                    SYS_prctl,
                                    SYS_uname,
                                    SYS_getcwd,
                                    SYS_statx,
                                    SYS_newfstatat,
                                    SYS_statfs,
                                    SYS_fstatfs,
                                    SYS_faccessat,
                                    SYS_readlinkat,
                                    SYS_getdents64,
                                    SYS_membarrier,
                                    SYS_madvise,
                                    SYS_mlock,
                                    SYS_mlock2,
                                    SYS_munlock,
                                    SYS_mbind,
                                    SYS_get_mempolicy,
                                    SYS_memfd_create,
                                    SYS_sched_getaffinity,
                                    SYS_sched_setaffinity,
                                    SYS_getpriority,
                                    SYS_setpriority,
                                    SYS_ioprio_get,
                                    SYS_ioprio_set,
                                    SYS_rt_sigprocmask};

struct wrapped_call {
  long number;
  const char* wrapper;  ///< It takes the same arguments, and reports errors in `errno`.
  bool returns_int = true;
};

#define FENCEPOST_CALL(name) \
  wrapped_call { SYS_##name, #name }
#define FENCEPOST_LONG_CALL(name) \
  wrapped_call { SYS_##name, #name, false }
constexpr std::array wrapped_calls{FENCEPOST_CALL(accept),
                                   FENCEPOST_CALL(accept4),
                                   FENCEPOST_CALL(bind),
                                   FENCEPOST_CALL(clock_gettime),
                                   FENCEPOST_CALL(close),
                                   FENCEPOST_CALL(connect),
                                   FENCEPOST_CALL(dup),
                                   FENCEPOST_CALL(dup3),
                                   FENCEPOST_CALL(epoll_create1),
                                   FENCEPOST_CALL(epoll_ctl),
                                   FENCEPOST_CALL(epoll_pwait),
                                   FENCEPOST_CALL(fallocate),
                                   FENCEPOST_CALL(fcntl),
                                   FENCEPOST_CALL(fdatasync),
                                   FENCEPOST_CALL(fstat),
                                   FENCEPOST_CALL(fsync),
                                   FENCEPOST_CALL(ftruncate),
                                   FENCEPOST_CALL(flock),
                                   FENCEPOST_CALL(getpeername),
                                   FENCEPOST_CALL(getsockname),
                                   FENCEPOST_CALL(getsockopt),
                                   FENCEPOST_CALL(ioctl),
                                   FENCEPOST_CALL(linkat),
                                   FENCEPOST_CALL(mkdirat),
                                   FENCEPOST_CALL(mprotect),
                                   FENCEPOST_CALL(msync),
                                   FENCEPOST_CALL(setsockopt),
                                   FENCEPOST_CALL(shutdown),
                                   FENCEPOST_CALL(unlinkat),
                                   FENCEPOST_CALL(getpid),
                                   FENCEPOST_CALL(gettimeofday),
                                   FENCEPOST_CALL(listen),
                                   FENCEPOST_CALL(munmap),
                                   FENCEPOST_CALL(nanosleep),
                                   FENCEPOST_CALL(openat),
                                   FENCEPOST_CALL(pipe2),
                                   FENCEPOST_CALL(recvmmsg),
                                   FENCEPOST_CALL(renameat2),
                                   FENCEPOST_CALL(sched_yield),
                                   FENCEPOST_CALL(sendmmsg),
                                   FENCEPOST_CALL(socket),
                                   FENCEPOST_CALL(socketpair),
                                   FENCEPOST_CALL(timerfd_create),
                                   FENCEPOST_CALL(timerfd_settime),
                                   FENCEPOST_LONG_CALL(copy_file_range),
                                   FENCEPOST_LONG_CALL(getrandom),
                                   FENCEPOST_LONG_CALL(mmap),
                                   FENCEPOST_LONG_CALL(pread64),
                                   FENCEPOST_LONG_CALL(preadv),
                                   FENCEPOST_LONG_CALL(pwrite64),
                                   FENCEPOST_LONG_CALL(pwritev),
                                   FENCEPOST_LONG_CALL(read),
                                   FENCEPOST_LONG_CALL(readv),
                                   FENCEPOST_LONG_CALL(write),
                                   FENCEPOST_LONG_CALL(writev),
                                   FENCEPOST_LONG_CALL(lseek),
                                   FENCEPOST_LONG_CALL(recvfrom),
                                   FENCEPOST_LONG_CALL(recvmsg),
                                   FENCEPOST_LONG_CALL(sendmsg),
                                   FENCEPOST_LONG_CALL(sendto),
#ifdef SYS_poll  // Newer architectures have only the general forms of these.
                                   FENCEPOST_CALL(dup2),
                                   FENCEPOST_CALL(epoll_wait),
                                   FENCEPOST_CALL(open),
                                   FENCEPOST_CALL(pipe),
                                   FENCEPOST_CALL(poll),
                                   FENCEPOST_CALL(select),
#endif
                                   wrapped_call{SYS_eventfd2, "eventfd"},
                                   wrapped_call{SYS_exit_group, "_exit"}};

// A program exports each of our definitions, since the C library has one of the same name.
__attribute__((no_sanitize("undefined"))) long call_by_name(const char* name, const std::array<long, 6>& given) {
  return std::apply(reinterpret_cast<long (*)(long, long, long, long, long, long)>(dlsym(RTLD_DEFAULT, name)), given);
}

}  // namespace

// Futures, latches and atomic waits reach the futex through this function.
FENCEPOST_LIBC(long, syscall, (long number, long a, long b, long c, long d, long e, long f)) {
  machine* host = enter_node();
  if (host == nullptr || std::ranges::find(harmless_calls, number) != harmless_calls.end())
    return real_syscall(number, a, b, c, d, e, f);
  if (number == SYS_futex) {
    // NOLINTBEGIN(performance-no-int-to-ptr)
    return finish<long>(futex(*host, reinterpret_cast<const std::uint32_t*>(a), static_cast<int>(b),
                              static_cast<std::uint32_t>(c), reinterpret_cast<const timespec*>(d)));
    // NOLINTEND(performance-no-int-to-ptr)
  }
  if (number == SYS_clock_nanosleep) return finish(-static_cast<int>(call_by_name("clock_nanosleep", {a, b, c, d})));
  if (number == SYS_io_uring_setup)
    host->refuse("io_uring_setup", "have the library use epoll, as UV_USE_IO_URING=0 does for libuv");
  const auto* const known = std::ranges::find(wrapped_calls, number, &wrapped_call::number);
  if (known == wrapped_calls.end())
    host->refuse("syscall(" + std::to_string(number) + ")", "call the C library's function for it, if there is one");
  const long result = call_by_name(known->wrapper, {a, b, c, d, e, f});
  return known->returns_int ? static_cast<int>(result) : result;
}

}  // namespace fencepost::sim::detail
