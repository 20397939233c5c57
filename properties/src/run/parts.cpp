#include <fencepost/properties/parts.hpp>

namespace fencepost::properties {
namespace {

template <class T>
constexpr auto constructing = [](const auto&... arguments) { return T{arguments...}; };

}  // namespace

parts::parts()
    : open_store{[](const auto&... arguments) { return store::open(arguments...); }},
      make_locks{constructing<lock_provider>},
      make_tasks{constructing<task_runner>},
      make_gate{constructing<run_once_gate>},
      make_cache{[](const store& where, const cache_options& options) {
        return as_tested(cache<std::string>{where, options});
      }},
      make_breaker{constructing<breaker>},
      make_retry{constructing<retry_policy>},
      make_snapshot{constructing<snapshot<roster>>},
      token_of{&lease::token},
      absence_is_death{[](const snapshot_times& times, deadline joined) { return times.began > joined; }} {}

}  // namespace fencepost::properties
