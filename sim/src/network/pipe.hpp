#pragma once

#include <array>

#include "kernel/descriptor.hpp"
#include "network/fifo.hpp"

namespace fencepost::sim::detail {

/// One end of a pipe.
class pipe_end final : public descriptor {
 public:
  /// The end to read from, and the end to write to.
  static std::array<std::unique_ptr<descriptor>, 2> open(machine& home);

  pipe_end(machine& home, bool writes) : descriptor{home}, writes_{writes} {}
  ~pipe_end() override;

  [[nodiscard]] std::uint32_t readiness() const override;
  syscall_result read(buffers into) override;
  syscall_result write(buffers from) override;
  [[nodiscard]] syscall_result available() const override;
  [[nodiscard]] int access_mode() const override { return writes_ ? O_WRONLY : O_RDONLY; }

 private:
  bool writes_;
  pipe_end* other_ = nullptr;
  std::shared_ptr<fifo<char>> bytes_;
};

}  // namespace fencepost::sim::detail
