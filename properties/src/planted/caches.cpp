#include <fencepost/properties/parts.hpp>

#include "planted/decorators.hpp"
#include "planted/planted.hpp"
#include "primitives/cache/core.hpp"
#include "primitives/core_access.hpp"

namespace fencepost::properties::internal {
namespace {

using detail::cache_core;
using detail::flight;

/// Gives each of four attempts at a read a whole budget of its own.
struct slow_fail_open final : forwarding_records {
  using forwarding_records::forwarding_records;

  awaitable<store_result<std::vector<std::optional<record>>>> read(const std::vector<record_query>& queries,
                                                                   deadline by) override {
    const duration budget = by - detail::steady_now();
    for (int attempt = 1;; ++attempt) {
      auto answer = co_await forwarding_records::read(queries, deadline_after(budget));
      if (answer || attempt == 4 || detail::steady_now() < by) co_return answer;
    }
  }
};

struct dropped_invalidation final : forwarding_records {
  using forwarding_records::forwarding_records;

  awaitable<store_result<bool>> erase(const std::string& key, deadline by) override {
    const auto answer = co_await forwarding_records::erase(key, by);
    co_return answer.has_value() && *answer;
  }
};

struct poison_entry final : cache_core {
  using cache_core::cache_core;
  void note_damage(const std::string& key) override { throw std::runtime_error{"cannot decode " + key}; }
};

struct origin_stampede final : cache_core {
  origin_stampede(const store& where, const cache_options& options)
      : cache_core{where, options, std::make_shared<detail::load_limiter>(SIZE_MAX, 0)} {}
};

struct leader_cancels_all final : cache_core {
  using cache_core::cache_core;
  awaitable<void> launch(awaitable<void> load) override { return load; }
};

struct wedged_key final : cache_core {
  using cache_core::cache_core;
  void announce(const std::shared_ptr<flight>& finished) override {
    if (!finished->thrown) cache_core::announce(finished);
  }
};

struct erase_by_key final : cache_core {
  using cache_core::cache_core;
  void forget(const std::shared_ptr<flight>& finished) override { flights_.erase(entry_key(finished->key)); }
};

template <class Core>
void plant_cache(parts& tested) {
  tested.make_cache = [](const store& where, const cache_options& options) {
    return as_tested(detail::core_access::make<cache<std::string>>(std::make_shared<Core>(where, options)));
  };
}

template <class Decorator>
void plant_cache_store(parts& tested) {
  tested.make_cache = [](const store& where, const cache_options& options) {
    return as_tested(cache<std::string>{decorated<Decorator>(where, &store::cache), options});
  };
}

awaitable<roster> empty_on_failure(awaitable<roster> fetch) {
  try {
    co_return co_await std::move(fetch);
  } catch (const std::runtime_error&) {
    co_return roster{};
  }
}

void plant_cached_failure(parts& tested) {
  tested.make_snapshot = [](const auto& executor, const auto& fetch, const snapshot_options& options) {
    return snapshot<roster>{executor, [fetch] { return empty_on_failure(fetch()); }, options};
  };
}

void plant_stale_membership(parts& tested) {
  tested.absence_is_death = [](const snapshot_times& /*times*/, deadline /*joined*/) { return true; };
}

}  // namespace

std::vector<planted_bug> cache_bugs() {
  return {{"slow-fail-open", "cache", plant_cache_store<slow_fail_open>},
          {"stale-fill", "cache", plant_cache_store<overwriting_records>},
          {"dropped-invalidation", "cache", plant_cache_store<dropped_invalidation>},
          {"poison-entry", "cache", plant_cache<poison_entry>},
          {"origin-stampede", "cache", plant_cache<origin_stampede>},
          {"leader-cancels-all", "cache", plant_cache<leader_cancels_all>},
          {"wedged-key", "cache", plant_cache<wedged_key>},
          {"erase-by-key", "cache", plant_cache<erase_by_key>},
          {"cached-failure", "snapshot", plant_cached_failure, true},
          {"stale-membership", "snapshot", plant_stale_membership, true}};
}

}  // namespace fencepost::properties::internal
