// What a report of a crash or a hang says besides its cause. Nothing here allocates, so a signal handler can use it.
#pragma once

#include <array>
#include <fencepost/sim/event.hpp>
#include <functional>
#include <memory>
#include <span>

namespace fencepost::sim::detail {

class machine;

using line_sink = std::function<void(std::string_view line)>;

/// As `to_string`, cut to fit.
std::string_view format_event(const event& happened, std::span<char> room);

struct stack_trace {
  static stack_trace here();

  /// One line a frame, as `  at MODULE+0xOFFSET`, which `with_symbols` understands.
  void print(const line_sink& out) const;

  std::array<void*, 40> frames{};
  int size = 0;
};

/// The last events of a world.
class recent_events {
 public:
  struct entry {
    duration time;
    std::uint64_t size;
    const machine* where;
    const machine* from;
    event_kind kind;
  };

  /// To be filled in place, field by field: a copy of a whole entry would stall on the stores that had just made it.
  entry& place_for(std::uint64_t number) { return (*ring_)[number % kept]; }

  /// `count` is how many there have been.
  void print(std::uint64_t count, const line_sink& out) const;

 private:
  static constexpr std::uint64_t kept = 8;

  // Apart, since with it a kernel would pass the 1 KiB at which malloc merges all its small free blocks.
  std::unique_ptr<std::array<entry, kept>> ring_ = std::make_unique<std::array<entry, kept>>();
};

using signal_stack = std::array<char, std::size_t{64} << 10U>;

/// For the report of a crash to run on after the calling thread's stack has overflowed. Null if none is asked for.
[[nodiscard]] std::unique_ptr<signal_stack> give_thread_a_signal_stack();

/// The line that names the node, which may be null, and the time.
void print_place(const machine* where, duration now, const line_sink& out);

}  // namespace fencepost::sim::detail
