#include <fencepost/properties/parts.hpp>

#include "planted/planted.hpp"
#include "primitives/breaker/core.hpp"
#include "primitives/core_access.hpp"
#include "primitives/retrying.hpp"

namespace fencepost::properties::internal {
namespace {

using detail::breaker_machine;

struct leaked_probe final : breaker_machine {
  using breaker_machine::breaker_machine;

  void report(std::uint64_t issued, call_outcome result, instant now) override {
    advance(now);
    if (result != call_outcome::neutral) breaker_machine::report(issued, result, now);
  }
};

struct late_result final : breaker_machine {
  using breaker_machine::breaker_machine;

  void report(std::uint64_t /*issued*/, call_outcome result, instant now) override {
    advance(now);
    if (state() == breaker_state::closed || state() == breaker_state::half_open)
      breaker_machine::report(epoch(), result, now);
  }
};

struct cancel_counts final : breaker_machine {
  using breaker_machine::breaker_machine;
  [[nodiscard]] call_outcome judge_exception(bool /*cancelled*/) const override { return call_outcome::failure; }
};

struct backoff_overflow final : detail::backoff {
  [[nodiscard]] duration delay(const retry_options& options, std::uint32_t earlier_failures) const override {
    auto count = static_cast<std::uint64_t>(options.first_delay.count());
    for (std::uint32_t done = 0; done < earlier_failures; ++done) count *= 2;
    return std::clamp(duration{static_cast<duration::rep>(count)}, duration::zero(), options.max_delay);
  }
};

template <class Machine>
void plant_machine(parts& tested) {
  tested.make_breaker = [](const breaker_options& options) {
    return detail::core_access::make<breaker>(
        std::make_shared<detail::breaker_core>(options, std::make_unique<Machine>(options)));
  };
}

void plant_backoff_overflow(parts& tested) {
  tested.make_retry = [](const retry_options& options) {
    return detail::core_access::make<retry_policy>(options, std::make_shared<backoff_overflow>());
  };
}

}  // namespace

std::vector<planted_bug> breaker_bugs() {
  return {{"leaked-probe", "breaker", plant_machine<leaked_probe>},
          {"late-result", "breaker", plant_machine<late_result>},
          {"cancel-counts", "breaker", plant_machine<cancel_counts>},
          {"backoff-overflow", "breaker", plant_backoff_overflow}};
}

}  // namespace fencepost::properties::internal
