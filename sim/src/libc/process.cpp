// How a process ends, and its signals.
#include <err.h>
#include <pthread.h>
#include <unistd.h>
#include <csignal>
#include <cstdarg>
#include <cstdio>

#include <algorithm>
#include <array>
#include "kernel/stream.hpp"
#include "libc/interpose.hpp"

namespace fencepost::sim::detail {

void link_process() {}

namespace {

constexpr int status_for_signal = 128;

bool is_blocked(int number) {
  sigset_t blocked{};
  return pthread_sigmask(SIG_BLOCK, nullptr, &blocked) == 0 && sigismember(&blocked, number) == 1;
}

// The default for these is a crash, which ends the test so that it is reported with its stack, or is nothing.
bool ends_quietly(int number) {
  constexpr std::array others{0,       SIGABRT, SIGBUS,  SIGFPE,  SIGILL, SIGSEGV,
                              SIGTRAP, SIGSYS,  SIGCHLD, SIGCONT, SIGURG, SIGWINCH};
  return std::ranges::find(others, number) == others.end();
}

bool has_own_action(int number) { return ends_quietly(number) && number != SIGKILL && number != SIGSTOP; }

/// The handler runs at once, on the thread that caused the signal.
void run_handler(const struct sigaction& action, int number) {
  siginfo_t about{};
  about.si_signo = number;
  if ((action.sa_flags & SA_SIGINFO) != 0) return action.sa_sigaction(number, &about, nullptr);
  action.sa_handler(number);
}

std::string formatted(const char* format, va_list rest) {
  char* made = nullptr;
  if (vasprintf(&made, format, rest) < 0) return format;
  const std::unique_ptr<char, void (*)(void*)> text{made, std::free};
  return made;
}

void flush_and_exit(machine& host, int status) {
  std::ignore = std::fflush(nullptr);
  host.exit(status & 0xff);
}

}  // namespace

// What `atexit` and the destructors of statics would do belongs to the real process, and is left for its end.
FENCEPOST_LIBC(void, exit, (int status)) {
  return current_machine == nullptr ? real_exit(status) : flush_and_exit(*current_machine, status);
}

FENCEPOST_LIBC(void, _exit, (int status)) {
  return current_machine == nullptr ? real__exit(status) : current_machine->exit(status & 0xff);
}
FENCEPOST_LIBC_ALIAS(_exit, _Exit)

FENCEPOST_LIBC(void, quick_exit, (int status)) {
  return current_machine == nullptr ? real_quick_exit(status) : fencepost__exit(status);
}

// The real ones call the C library's own `exit`.
FENCEPOST_WEAK_LIBC(void, verr, (int status, const char* format, va_list rest)) {
  if (current_machine == nullptr) return real_verr(status, format, rest);
  vwarn(format, rest);
  fencepost_exit(status);
}

FENCEPOST_WEAK_LIBC(void, verrx, (int status, const char* format, va_list rest)) {
  if (current_machine == nullptr) return real_verrx(status, format, rest);
  vwarnx(format, rest);
  fencepost_exit(status);
}

// NOLINTBEGIN(cert-dcl50-cpp)
FENCEPOST_WEAK_LIBC(void, err, (int status, const char* format, ...)) {
  va_list rest;
  va_start(rest, format);
  fencepost_verr(status, format, rest);
  va_end(rest);
}

FENCEPOST_WEAK_LIBC(void, errx, (int status, const char* format, ...)) {
  va_list rest;
  va_start(rest, format);
  fencepost_verrx(status, format, rest);
  va_end(rest);
}

FENCEPOST_WEAK_LIBC(void, error, (int status, int code, const char* format, ...)) {
  va_list rest;
  va_start(rest, format);
  real_error(0, code, "%s", formatted(format, rest).c_str());
  va_end(rest);
  if (status != 0) fencepost_exit(status);
}

FENCEPOST_WEAK_LIBC(void, error_at_line,
                    (int status, int code, const char* file, unsigned line, const char* format, ...)) {
  va_list rest;
  va_start(rest, format);
  real_error_at_line(0, code, file, line, "%s", formatted(format, rest).c_str());
  va_end(rest);
  if (status != 0) fencepost_exit(status);
}
// NOLINTEND(cert-dcl50-cpp)

// No real signal is for a node, so each has its own actions. Only a crash is the real process's.
FENCEPOST_LIBC(int, sigaction, (int number, const struct sigaction* action, struct sigaction* before)) {
  machine* host = current_machine;
  if (host == nullptr || !has_own_action(number)) return real_sigaction(number, action, before);
  struct sigaction old{};
  if (real_sigaction(number, nullptr, &old) != 0) return -1;
  if (const auto own = host->signal_actions.find(number); own != host->signal_actions.end()) old = own->second;
  if (action != nullptr) host->signal_actions[number] = *action;
  if (before != nullptr) *before = old;
  return 0;
}

FENCEPOST_LIBC(sighandler_t, signal, (int number, sighandler_t handler)) {
  if (current_machine == nullptr || !has_own_action(number)) return real_signal(number, handler);
  struct sigaction action{};
  action.sa_handler = handler;
  return fencepost_sigaction(number, &action, &action) == 0 ? action.sa_handler : SIG_ERR;
}

// What strict ISO C calls `signal`.
FENCEPOST_LIBC(sighandler_t, __sysv_signal, (int number, sighandler_t handler)) {
  return current_machine == nullptr || !has_own_action(number) ? real___sysv_signal(number, handler)
                                                               : fencepost_signal(number, handler);
}

void raise_broken_pipe(machine& host) {
  struct sigaction action{};
  fencepost_sigaction(SIGPIPE, nullptr, &action);
  if (action.sa_handler == SIG_IGN || is_blocked(SIGPIPE) || !host.alive()) return;
  if (action.sa_handler == SIG_DFL) host.exit(status_for_signal + SIGPIPE);
  run_handler(action, SIGPIPE);
}

FENCEPOST_LIBC(int, raise, (int number)) {
  machine* host = current_machine;
  struct sigaction action{};
  if (host == nullptr || !ends_quietly(number) || fencepost_sigaction(number, nullptr, &action) != 0)
    return real_raise(number);
  if (number == SIGSTOP || number == SIGTSTP) host->refuse("a signal that stops the process", "use node::pause");
  if (number == SIGPIPE) {
    raise_broken_pipe(*host);
  } else if (is_blocked(number)) {
    host->refuse("raising a signal that is blocked");
  } else if (action.sa_handler == SIG_DFL) {
    host->exit(status_for_signal + number);
  } else if (action.sa_handler != SIG_IGN) {
    run_handler(action, number);
  }
  return 0;
}

FENCEPOST_LIBC(int, kill, (pid_t process, int number)) {
  machine* host = enter_node();
  if (host == nullptr) return real_kill(process, number);
  if (process == getpid()) return fencepost_raise(number);
  // It is the only process on its machine.
  return finish(process > 0 ? -ESRCH : host->refuse("kill of a group of processes"));
}

FENCEPOST_LIBC(int, pthread_kill, (pthread_t thread, int number)) {
  machine* host = current_machine;
  if (host == nullptr || number == 0) return real_pthread_kill(thread, number);
  if (pthread_equal(thread, pthread_self()) == 0) host->refuse("pthread_kill of another thread");
  return fencepost_raise(number) == 0 ? 0 : errno;
}

// No signal is ever left pending.
FENCEPOST_LIBC(int, sigtimedwait, (const sigset_t* wanted, siginfo_t* about, const timespec* timeout)) {
  if (current_machine == nullptr) return real_sigtimedwait(wanted, about, timeout);
  if (timeout == nullptr) current_machine->refuse("sigtimedwait with no timeout", "no signal comes from outside");
  return nanosleep(timeout, nullptr) != 0 ? -1 : finish(-EAGAIN);
}

// By the time that an exception has left a node, the stack that threw it is gone. Only a watched world pays for this.
FENCEPOST_WEAK_LIBC(void, __cxa_throw, (void* thrown, void* type, void (*destroy)(void*))) {
  if (machine* host = current_machine; host != nullptr && host->world.options.on_event) {
    host->last_throw = std::make_unique<stack_trace>(stack_trace::here());
  }
  real___cxa_throw(thrown, type, destroy);
}

}  // namespace fencepost::sim::detail
