#include "common/job.hpp"
#include "threaded.hpp"

TEST_CASE("a stall just after a limit was worked out stops no work") {
  blocking_runtime runtime;
  const detail::supervision rules{.limit = [] {
    const deadline look_again = deadline_after(1ms);
    std::this_thread::sleep_for(5ms);
    return look_again;
  }};
  CHECK_FALSE(runtime.wait(detail::supervise(nap(20ms), rules)).overran);
  const detail::supervision past{.limit = [] { return deadline::min(); }};
  CHECK(runtime.wait(detail::supervise(nap(1h), past)).overran);
}
