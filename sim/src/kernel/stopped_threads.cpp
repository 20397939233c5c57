#include "kernel/stopped_threads.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <deque>
#include <mutex>

#include "kernel/machine.hpp"

namespace fencepost::sim::detail {
namespace {

constexpr std::size_t most_kept_stacks = 256;

struct stopped_list {
  std::mutex mutex;
  std::deque<pthread_t> handles;
};

// Never destroyed, since a static's destructor may join its thread.
constinit std::atomic<stopped_list*> all_stopped =
    nullptr;                                           // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
constinit std::atomic<std::size_t> stopped_total = 0;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

// In a child the C library has taken back every other thread's stack.
[[maybe_unused]] const int forgotten_in_a_child = pthread_atfork(nullptr, nullptr, [] {
  if (stopped_list* list = all_stopped) {
    std::construct_at(&list->mutex);
    list->handles.clear();
  }
  stopped_total = 0;
});

stopped_list& stopped() {
  if (all_stopped == nullptr) {
    auto made = std::make_unique<stopped_list>();
    if (stopped_list* none = nullptr; all_stopped.compare_exchange_strong(none, made.get()))
      std::ignore = made.release();
  }
  return *all_stopped;
}

}  // namespace

bool under_sanitizer() { return __sanitizer_set_report_path != nullptr; }

void end_this_thread() {
  for (;;) {
    if (under_sanitizer()) {
      pause();
    } else {
      syscall(SYS_exit, 0);
    }
  }
}

void note_stopped(pthread_t handle) {
  const inside nowhere{nullptr};
  const std::scoped_lock lock{stopped().mutex};
  stopped().handles.push_back(handle);
  ++stopped_total;
}

void forget_old_stopped() {
  if (stopped_total <= most_kept_stacks || under_sanitizer()) return;
  const inside nowhere{nullptr};
  std::vector<pthread_t> oldest;
  {
    const std::scoped_lock lock{stopped().mutex};
    for (auto& handles = stopped().handles; handles.size() > most_kept_stacks; handles.pop_front())
      oldest.push_back(handles.front());
  }
  for (const pthread_t each : oldest) pthread_join(each, nullptr);
}

bool was_stopped(pthread_t handle) {
  if (stopped_total == 0) return false;
  const inside nowhere{nullptr};
  const std::scoped_lock lock{stopped().mutex};
  return std::ranges::find(stopped().handles, handle) != stopped().handles.end();
}

std::size_t stopped_count() { return stopped_total; }

}  // namespace fencepost::sim::detail
