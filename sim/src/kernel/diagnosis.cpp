#include "kernel/diagnosis.hpp"

#include <dlfcn.h>
#include <execinfo.h>
#include <fmt/format.h>
#include <link.h>
#include <unistd.h>

#include <cstring>

#include "kernel/machine.hpp"

namespace fencepost::sim::detail {
namespace {

template <class... Arguments>
void print_line(const line_sink& out, fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  std::array<char, 1024> line{};
  out({line.data(), fmt::format_to_n(line.data(), line.size(), pattern, std::forward<Arguments>(arguments)...).out});
}

}  // namespace

stack_trace stack_trace::here() {
  const inside nowhere{nullptr};
  stack_trace made;
  made.size = backtrace(made.frames.data(), static_cast<int>(made.frames.size()));
  return made;
}

void stack_trace::print(const line_sink& out) const {
  for (void* const frame : std::span{frames.data(), static_cast<std::size_t>(size)}) {
    Dl_info module{};
    if (dladdr(frame, &module) == 0) continue;
    const bool is_relocated = static_cast<const ElfW(Ehdr)*>(module.dli_fbase)->e_type == ET_DYN;
    // Less one, since a return address lies past its call.
    const std::uintptr_t offset = reinterpret_cast<std::uintptr_t>(frame) - 1 -
                                  (is_relocated ? reinterpret_cast<std::uintptr_t>(module.dli_fbase) : 0);
    print_line(out, "  at {}+{:#x}", module.dli_fname, offset);
  }
}

void recent_events::print(std::uint64_t count, const line_sink& out) const {
  out("the last events:");
  for (std::uint64_t number = count - std::min(count, kept); number < count; ++number) {
    const entry& each = ring_->at(number % kept);
    const std::string_view from = each.from != nullptr ? each.from->name : std::string_view{};
    std::array<char, 512> room{};
    print_line(out, "  {}", format_event({number, each.time, each.kind, each.where->name, each.size, from}, room));
  }
}

void print_place(const machine* where, duration now, const line_sink& out) {
  const auto micros = now / std::chrono::microseconds{1};
  if (where == nullptr)
    return print_line(out, "outside any node, at {}.{:06} s", micros / 1'000'000, micros % 1'000'000);
  print_line(out, "in node \"{}\", at {}.{:06} s", where->name, micros / 1'000'000, micros % 1'000'000);
}

}  // namespace fencepost::sim::detail
