#pragma once

#include <cstdint>
#include <fencepost/awaitable.hpp>
#include <fencepost/lock/token.hpp>
#include <fencepost/time.hpp>
#include <memory>
#include <string>

namespace fencepost {

namespace detail {
class lease_state;
}

enum class lease_status : std::uint8_t {
  held,
  expired,    ///< Lost: no renewal succeeded in time.
  revoked,    ///< Lost: the store no longer knows this holder.
  released,   ///< Given up while it was still held.
  inherited,  ///< It belongs to the process that this one was forked from. See `lock_provider::adopt`.
};

/// The right to work on `name()` until `time_left()` runs out.
///
/// A paused process can outlive its lease without noticing, so pass `token()` to whatever you write to.
/// Destroying a held lease starts its release and returns at once. Thread-safe. One that was moved from can only be
/// assigned to or destroyed. In a forked child it is not held, and neither renews nor releases anything.
class lease {
 public:
  lease(lease&& other) noexcept = default;
  lease& operator=(lease&& other) noexcept;
  ~lease();

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] const owner_id& owner() const;
  [[nodiscard]] fencing_token token() const;

  /// Zero once the lease is lost or its release has begun, and from then on.
  [[nodiscard]] duration time_left() const;
  [[nodiscard]] lease_status status() const;
  [[nodiscard]] bool held() const { return status() == lease_status::held; }

  /// The loss signal: ends as soon as the lease is not held, and says why.
  [[nodiscard]] awaitable<lease_status> until_lost() const;

  /// Starts the lease again, trying until it runs out, and says whether it is still held.
  /// Past `lock_options::max_hold` it leaves the time left as it is.
  [[nodiscard]] awaitable<bool> renew() const;

  /// Says whether the store confirmed that the lock is rid of this holder. May be called again. If it fails, it is
  /// tried now and then while the lease lasts, but only for as long as other work keeps the executor running.
  [[nodiscard]] awaitable<bool> release() const;

 private:
  friend class detail::lease_state;
  explicit lease(std::shared_ptr<detail::lease_state> state) : state_{std::move(state)} {}

  std::shared_ptr<detail::lease_state> state_;
};

}  // namespace fencepost
