#include "kernel/escape.hpp"

#include <cxxabi.h>

#include <csetjmp>
#include <cstring>
#include <mutex>
#include <vector>

#include "kernel/invariant.hpp"
#include "kernel/machine.hpp"
#include "kernel/stopped_threads.hpp"

namespace fencepost::sim::detail {
namespace {

struct escape_point;
constinit thread_local escape_point* innermost = nullptr;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

/// The start of `__cxa_eh_globals`, which the Itanium ABI fixes.
struct exception_state {
  void* caught;
  unsigned uncaught;
};

struct escape_point {
  escape_point() { std::memcpy(&exceptions, abi::__cxa_get_globals(), sizeof exceptions); }
  escape_point(const escape_point&) = delete;
  escape_point& operator=(const escape_point&) = delete;
  ~escape_point() { innermost = outer; }

  escape_point* outer = std::exchange(innermost, this);
  machine* host = current_machine;
  int initialising = switches_held_off;
  exception_state exceptions{};
  std::jmp_buf place;  // NOLINT(cppcoreguidelines-pro-type-member-init): setjmp fills it.
};

// What the dropped frames own is lost on purpose. A copy of them keeps a leak checker from reporting it.
[[gnu::no_sanitize_address]] void keep_frames(void* const volatile* from, const void* to) {
  static std::mutex mutex;
  static auto* const kept = new std::vector<void*>;
  const std::scoped_lock lock{mutex};
  for (; static_cast<const volatile void*>(from) < to; ++from) {
    void* const word = *from;
    kept->push_back(word);
  }
}

}  // namespace

bool run_escapable(const std::function<void()>& work) {
  bool returned = false;
  with_own_handler_stacks([&] {
    escape_point here;
    if (_setjmp(here.place) != 0) return;  // NOLINT(cert-err52-cpp)
    work();
    returned = true;
  });
  return returned;
}

void escape() {
  invariant(innermost != nullptr, "a node's code runs only where it can be left");
  if (machine* host = std::exchange(current_machine, nullptr)) host->release_handler_locks();
  if (under_sanitizer()) keep_frames(static_cast<void**>(__builtin_frame_address(0)), innermost);
  current_machine = innermost->host;
  switches_held_off = innermost->initialising;
  std::memcpy(abi::__cxa_get_globals(), &innermost->exceptions, sizeof(exception_state));
  _longjmp(innermost->place, 1);  // NOLINT(cert-err52-cpp)
}

}  // namespace fencepost::sim::detail
