#pragma once

#include <fencepost/sim/service.hpp>

#include "workloads/support.hpp"

namespace fencepost::properties::internal {

struct counter_request {
  std::string key;
  fencing_token token;
  std::optional<std::int64_t> new_count;
};

/// Counters that holders read and then write. The reply is the count, or nothing for a stale token.
using counter_service = sim::service<counter_request, std::optional<std::int64_t>>;

/// What the clients of one run of `lock` share.
struct lock_scene {
  stage* run;
  staged_store* where;
  const counter_service* resource;
  lock_options options;
  std::vector<model::operation_id> stamps{};
};

inline constexpr std::uint32_t throttle_grants = 2;

inline std::string stamp_key(model::operation_id id) { return "stamp:" + std::to_string(id); }

std::shared_ptr<actor> make_lock_client(lock_scene& scene, const boost::asio::any_io_executor& executor);

}  // namespace fencepost::properties::internal
