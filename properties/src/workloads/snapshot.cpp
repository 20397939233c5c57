#include <fencepost/sim/service.hpp>

#include "drills/drill.hpp"
#include "workloads/support.hpp"
#include "workloads/workloads.hpp"

namespace fencepost::properties::internal {
namespace {

constexpr duration fetch_timeout = 2s;

/// Takes how many members join, and gives how many there are. None ever leaves.
using member_registry = sim::service<std::int64_t, std::int64_t>;

class snapshot_client final : public actor {
 public:
  snapshot_client(stage& run, const member_registry& registry, const boost::asio::any_io_executor& executor)
      : run_{&run},
        registry_{&registry},
        executor_{executor},
        members_{run.under_test().make_snapshot(
            executor,
            [&run, &registry, next = next_fetch_, open = fetches_] { return fetch(run, registry, *next, open); },
            {.interval = run.options().length("interval"), .timeout = fetch_timeout})} {}

  awaitable<void> perform(const step& next) override {
    if (is_drill(next)) {
      const store none{executor_};
      co_await run_drill(*run_, nullptr, none, snapshot_drills(), next);
      co_return;
    }
    *next_fetch_ = next;
    if (next.action == "join") {
      co_await join_and_judge(next);
    } else {
      co_await poll(next);
    }
  }

  awaitable<bool> progress() override {
    const step brief;
    *next_fetch_ = brief;
    const auto seen = co_await poll(brief);
    co_return seen != nullptr;
  }

  void audit() override { run_->audit("open fetches", fetches_.use_count() - 2); }

 private:
  static awaitable<roster> fetch(stage& run, const member_registry& registry, step asked,
                                 [[maybe_unused]] std::shared_ptr<int> open) {
    call fetching = run.begin(entry{act::fetch}.within(fetch_timeout));
    const auto answer = co_await registry.call(0, 2 * fetch_timeout);
    co_await sleep_for(asked.length);
    const bool fetched = answer.reply && asked.action != "poll-failing";
    fetching.end(fetched ? went_well : went_wrong);
    if (!fetched) throw work_failure{};
    co_return roster{static_cast<std::int64_t>(fetching.id()), answer.reply.value_or(0)};
  }

  awaitable<snapshot<roster>::pointer> poll(const step& next) {
    call asked = run_->begin(entry{act::poll}.within(limit_in(next, fetch_timeout + 1ms)));
    try {
      const auto seen = co_await members_.get();
      const bool earlier = seen->value.fetch < static_cast<std::int64_t>(asked.id());
      run_->reach(earlier ? "shared a fetch" : "led a fetch");
      asked.end(went_well, {}, seen->value.fetch);
      last_seen_ = seen;
      co_return seen;
    } catch (const work_failure&) {
      run_->reach("fetch failed");
    } catch (const boost::system::system_error& error) {
      if (error.code() != boost::asio::error::timed_out) throw;
      run_->reach("fetch timed out");
    }
    run_->reach("last value kept", members_.last() != nullptr);
    run_->expect(!last_seen_ || (members_.last() && members_.last()->began >= last_seen_->began), "truthful",
                 "a failure took away the last good value");
    asked.end(went_wrong, res::threw);
    co_return nullptr;
  }

  awaitable<void> join_and_judge(const step& next) {
    const auto member = co_await registry_->call(1, fetch_timeout);
    if (!member.reply) co_return;
    const deadline joined = std::chrono::steady_clock::now();
    const auto seen = co_await poll(next);
    if (!seen) co_return;
    const bool absent = seen->value.members < *member.reply;
    run_->reach("newcomer absent", absent);
    const bool dead = absent && run_->under_test().absence_is_death(*seen, joined);
    run_->note(entry{act::judge, "member " + std::to_string(*member.reply)}.with(dead ? res::dead : res::alive));
  }

  stage* run_;
  const member_registry* registry_;
  boost::asio::any_io_executor executor_;
  std::shared_ptr<int> fetches_ = std::make_shared<int>();  ///< The snapshot has a share, and so has each open fetch.
  snapshot<roster>::pointer last_seen_;
  std::shared_ptr<step> next_fetch_ = std::make_shared<step>();
  snapshot<roster> members_;
};

void set_up_snapshot(stage& run) {
  auto& members = run.keep<std::int64_t>(0);
  auto& registry = run.keep<member_registry>(run.world(), "registry",
                                             [&members](std::int64_t joining) { return members += joining; });
  run.on_start([&](const auto& executor) { return std::make_shared<snapshot_client>(run, registry, executor); });
  const duration interval = run.options().length("interval");
  run.check("single-flight", [interval](const auto& all) { return model::single_fetch(all, interval); });
  run.check("freshness", [interval](const auto& all) { return model::fresh_polls(all, interval); });
  run.check("truthful", model::truthful_polls);
  run.check("in-time", model::in_time);
  run.check("drills", model::drills_pass);
}

}  // namespace

workload snapshot_workload() {
  return {.name = "snapshot",
          .options = {{"interval", {1s, 100ms, 5s}}},
          .actions = with_drills({{.name = "poll", .weight = 8, .timed = true},
                                  {.name = "poll-failing", .weight = 2, .timed = true},
                                  {.name = "join", .weight = 2, .timed = true}},
                                 snapshot_drills()),
          .properties = {"single-flight", "freshness", "truthful", "in-time", "drills"},
          .probes = {"led a fetch", "shared a fetch", "fetch failed", "fetch timed out", "last value kept",
                     "newcomer absent"},
          .shape_of =
              [](const settings& chosen) {
                return shape{.servers = {"registry"},
                             .most_clients = 2,
                             .longest = 4s,
                             .edges = {chosen.length("interval"), fetch_timeout},
                             .recovery = 3 * fetch_timeout};
              },
          .set_up = set_up_snapshot};
}

}  // namespace fencepost::properties::internal
