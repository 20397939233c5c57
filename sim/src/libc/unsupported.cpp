// Calls that would reach the real network, real time or another process. Inside a node each stops the run.
#include <unistd.h>
#include <cstdarg>
#include <cstdint>
#include <vector>

#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_unsupported() {}

namespace {

// None takes more than eight arguments, and all are integers or pointers, so one signature forwards any of them.
using word = std::intptr_t;

constexpr std::string_view use_getaddrinfo = "use getaddrinfo, which knows the nodes' names";
constexpr std::string_view another_process = "another process would run outside the world, so make it a node";
constexpr std::string_view in_real_time = "signals and notices come in real time, so use a timer or a descriptor";
constexpr std::string_view use_plain_calls = "use read, write and epoll";
constexpr std::string_view shared_by_all = "it would change what all the nodes share";

}  // namespace

#define FENCEPOST_UNSUPPORTED(name, advice)                                                                           \
  FENCEPOST_WEAK_LIBC(word, name, (word a, word b, word c, word d, word e, word f, word g, word h)) {                 \
    return current_machine == nullptr ? real_##name(a, b, c, d, e, f, g, h) : current_machine->refuse(#name, advice); \
  }

// These ask the real resolver, or open sockets inside the C library where no definition of ours can see them.
FENCEPOST_UNSUPPORTED(gethostbyname, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(gethostbyname2, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(gethostbyaddr, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(gethostbyname_r, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(gethostbyname2_r, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(gethostbyaddr_r, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(getaddrinfo_a, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(res_query, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(res_search, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(res_send, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(res_nquery, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(res_nsearch, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(res_nsend, use_getaddrinfo)
FENCEPOST_UNSUPPORTED(getifaddrs, "resolve the name that gethostname gives")

FENCEPOST_UNSUPPORTED(fork, another_process)
FENCEPOST_UNSUPPORTED(daemon, another_process)
FENCEPOST_UNSUPPORTED(posix_spawn, another_process)
FENCEPOST_UNSUPPORTED(posix_spawnp, another_process)
FENCEPOST_UNSUPPORTED(system, another_process)
FENCEPOST_UNSUPPORTED(popen, another_process)
FENCEPOST_UNSUPPORTED(execv, another_process)
FENCEPOST_UNSUPPORTED(execve, another_process)
FENCEPOST_UNSUPPORTED(execvp, another_process)
FENCEPOST_UNSUPPORTED(execvpe, another_process)
FENCEPOST_UNSUPPORTED(execveat, another_process)
FENCEPOST_UNSUPPORTED(fexecve, another_process)
FENCEPOST_UNSUPPORTED(_Fork, another_process)
FENCEPOST_UNSUPPORTED(forkpty, another_process)
FENCEPOST_UNSUPPORTED(clone, another_process)

// Its child must not return from a function, as it would from this one.
FENCEPOST_WEAK_LIBC(word, vfork, ()) {
  return current_machine == nullptr ? fork() : current_machine->refuse("vfork", another_process);
}

// NOLINTBEGIN(cert-dcl50-cpp)
#define FENCEPOST_LISTED_EXEC(name, in_terms_of)                          \
  FENCEPOST_WEAK_LIBC(int, name, (const char* path, char* first, ...)) {  \
    va_list rest;                                                         \
    va_start(rest, first);                                                \
    std::vector<char*> words{first};                                      \
    while (words.back() != nullptr) words.push_back(va_arg(rest, char*)); \
    const int result = in_terms_of;                                       \
    va_end(rest);                                                         \
    return result;                                                        \
  }

FENCEPOST_LISTED_EXEC(execl, execv(path, words.data()))
FENCEPOST_LISTED_EXEC(execlp, execvp(path, words.data()))
FENCEPOST_LISTED_EXEC(execle, execve(path, words.data(), va_arg(rest, char**)))
// NOLINTEND(cert-dcl50-cpp)

FENCEPOST_UNSUPPORTED(signalfd, in_real_time)
FENCEPOST_UNSUPPORTED(sigwait, in_real_time)
FENCEPOST_UNSUPPORTED(sigwaitinfo, in_real_time)
FENCEPOST_UNSUPPORTED(sigsuspend, in_real_time)
FENCEPOST_UNSUPPORTED(pause, in_real_time)
FENCEPOST_UNSUPPORTED(alarm, in_real_time)
FENCEPOST_UNSUPPORTED(ualarm, in_real_time)
FENCEPOST_UNSUPPORTED(setitimer, in_real_time)
FENCEPOST_UNSUPPORTED(timer_create, in_real_time)
FENCEPOST_UNSUPPORTED(inotify_init, in_real_time)
FENCEPOST_UNSUPPORTED(inotify_init1, in_real_time)
FENCEPOST_UNSUPPORTED(mq_open, in_real_time)

FENCEPOST_UNSUPPORTED(splice, use_plain_calls)
FENCEPOST_UNSUPPORTED(tee, use_plain_calls)
FENCEPOST_UNSUPPORTED(vmsplice, use_plain_calls)
FENCEPOST_UNSUPPORTED(aio_read, use_plain_calls)
FENCEPOST_UNSUPPORTED(aio_read64, use_plain_calls)
FENCEPOST_UNSUPPORTED(aio_write, use_plain_calls)
FENCEPOST_UNSUPPORTED(aio_write64, use_plain_calls)
FENCEPOST_UNSUPPORTED(aio_fsync, use_plain_calls)
FENCEPOST_UNSUPPORTED(aio_fsync64, use_plain_calls)
FENCEPOST_UNSUPPORTED(lio_listio, use_plain_calls)
FENCEPOST_UNSUPPORTED(lio_listio64, use_plain_calls)
FENCEPOST_UNSUPPORTED(io_uring_queue_init, use_plain_calls)
FENCEPOST_UNSUPPORTED(io_uring_queue_init_params, use_plain_calls)

FENCEPOST_UNSUPPORTED(pthread_cancel, "")
FENCEPOST_UNSUPPORTED(pthread_timedjoin_np, "")
FENCEPOST_UNSUPPORTED(pthread_clockjoin_np, "")
FENCEPOST_UNSUPPORTED(pthread_tryjoin_np, "")

FENCEPOST_UNSUPPORTED(clock_settime, shared_by_all)
FENCEPOST_UNSUPPORTED(settimeofday, shared_by_all)
FENCEPOST_UNSUPPORTED(initstate, shared_by_all)
FENCEPOST_UNSUPPORTED(setstate, shared_by_all)
FENCEPOST_UNSUPPORTED(seed48, shared_by_all)
FENCEPOST_UNSUPPORTED(lcong48, shared_by_all)

}  // namespace fencepost::sim::detail
