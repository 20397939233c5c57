// What is left of the threads of killed nodes, in the whole process.
#pragma once

#include <pthread.h>

#include <cstddef>

/// Null unless a sanitizer is linked in.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::weak]] void __sanitizer_set_report_path(const char*);

namespace fencepost::sim::detail {

/// Ends the calling thread where it stands, with no destructor of any kind. A sanitizer cannot be told of that, so
/// under one the thread sleeps for good instead.
[[noreturn]] void end_this_thread();

/// Notes a thread that has called that, or is about to. Its stack is kept, since an object that outlives the node may
/// still point into it, or hold its handle.
void note_stopped(pthread_t handle);

/// Frees the stacks of all but the latest 256.
void forget_old_stopped();

[[nodiscard]] bool was_stopped(pthread_t handle);
[[nodiscard]] std::size_t stopped_count();
[[nodiscard]] bool under_sanitizer();

}  // namespace fencepost::sim::detail
