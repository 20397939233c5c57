#include "common/entropy.hpp"

#include <fmt/format.h>
#include <sys/random.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace fencepost::detail {

entropy::entropy() {
  if (getentropy(seed_.data(), sizeof seed_) != 0)
    throw std::system_error{errno, std::generic_category(), "getentropy"};
}

// A bijection of the counter, so one source never repeats itself.
std::uint64_t entropy::next() {
  std::uint64_t bits = seed_[0] + born_.salt() + (drawn_.fetch_add(1, std::memory_order_relaxed) * 0x9e3779b97f4a7c15U);
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31U);
}

std::string entropy::id() { return fmt::format("{:016x}{:016x}", seed_[1] + born_.salt(), next()); }

std::string entropy::lasting_id() const { return fmt::format("{:016x}{:016x}", seed_[1] + born_.salt(), seed_[0]); }

duration entropy::jittered(duration length) {
  const auto half = static_cast<std::uint64_t>(length.count() / 2);
  return length - duration{static_cast<duration::rep>(next() % (half + 1))};
}

}  // namespace fencepost::detail
