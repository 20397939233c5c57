#include "fleet.hpp"

TEST_CASE("dead waiters cost one offer each, however many there are and however long the lease") {
  const int dead = GENERATE(6, 30, 100);
  const lock_options options{.lease = GENERATE(duration{30s}, duration{1h})};
  fleet all;
  all.contend("first", 0s, 2s, options);
  for (int each = 0; each < dead; ++each) {
    all.contend("dead" + std::to_string(each), 100ms, 1h, options);
    // With no power it closes no connection, and so Redis takes it for a listener.
    all.world.inject({.kind = fault_kind::power_off, .node = "dead" + std::to_string(each), .at = 1s});
  }
  all.contend("live", 500ms, 1h, options);
  all.world.run_until([&] { return all.granted_at.contains("live"); }, 30min);
  CHECK(all.world.now() <= 2s + ((dead + 2) * 500ms));
}
