#pragma once

#include "kernel/descriptor.hpp"

namespace fencepost::sim::detail {

/// Edge-triggered, level-triggered and one-shot interest.
class epoll_instance final : public descriptor {
 public:
  explicit epoll_instance(machine& home) : descriptor{home} { candidates_.reserve(4); }
  ~epoll_instance() override;

  [[nodiscard]] std::uint32_t readiness() const override;
  epoll_instance* as_epoll() override { return this; }

  syscall_result control(int operation, int fd, descriptor& target, const epoll_event* interest);
  syscall_result collect(std::span<epoll_event> out);

  [[nodiscard]] bool is_idle() const { return candidates_.empty(); }

  void list(watch& entry);
  void forget(watch& entry);

 private:
  static std::uint32_t wanted_conditions(const watch& entry);
  [[nodiscard]] bool is_watched_by(const descriptor& other) const;

  std::vector<watch*> candidates_;
};

}  // namespace fencepost::sim::detail
