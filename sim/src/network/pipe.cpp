#include "network/pipe.hpp"

#include <algorithm>
#include <climits>

namespace fencepost::sim::detail {
namespace {

constexpr std::size_t pipe_capacity = 65'536;

}  // namespace

std::array<std::unique_ptr<descriptor>, 2> pipe_end::open(machine& home) {
  auto reader = std::make_unique<pipe_end>(home, false);
  auto writer = std::make_unique<pipe_end>(home, true);
  reader->other_ = writer.get();
  writer->other_ = reader.get();
  reader->bytes_ = writer->bytes_ = std::make_shared<fifo<char>>();
  return {std::move(reader), std::move(writer)};
}

pipe_end::~pipe_end() {
  if (other_ == nullptr) return;
  other_->other_ = nullptr;
  other_->notify(EPOLLERR | EPOLLHUP);
}

std::uint32_t pipe_end::readiness() const {
  std::uint32_t conditions = 0;
  if (writes_ ? bytes_->size() + PIPE_BUF <= pipe_capacity : !bytes_->empty())
    conditions |= writes_ ? EPOLLOUT : EPOLLIN;
  if (other_ == nullptr) conditions |= writes_ ? EPOLLERR : EPOLLHUP;
  return conditions;
}

syscall_result pipe_end::available() const { return static_cast<syscall_result>(bytes_->size()); }

syscall_result pipe_end::read(buffers into) {
  if (writes_) return -EBADF;
  if (total_size(into) == 0) return 0;
  if (bytes_->empty()) return other_ == nullptr ? 0 : -EAGAIN;
  const bool was_full = bytes_->size() + PIPE_BUF > pipe_capacity;
  const std::size_t size = scatter({&bytes_->front(), bytes_->size()}, into);
  bytes_->pop(size);
  if (was_full && other_ != nullptr) other_->notify(EPOLLOUT);
  return static_cast<syscall_result>(size);
}

syscall_result pipe_end::write(buffers from) {
  if (!writes_) return -EBADF;
  const std::size_t offered = total_size(from);
  if (offered == 0) return 0;
  if (other_ == nullptr) return -EPIPE;
  const std::size_t size = std::min(offered, pipe_capacity - bytes_->size());
  // A short write is never split.
  if (size < std::min<std::size_t>(offered, PIPE_BUF)) return -EAGAIN;
  gather(from, size, bytes_->tail());
  other_->notify(EPOLLIN);
  return static_cast<syscall_result>(size);
}

}  // namespace fencepost::sim::detail
