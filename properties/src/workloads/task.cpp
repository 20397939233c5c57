#include <boost/asio/steady_timer.hpp>

#include "drills/drill.hpp"
#include "workloads/support.hpp"
#include "workloads/workloads.hpp"

namespace fencepost::properties::internal {
namespace {

/// A wall time as the history holds it: since two days before the world began, so that no clock fault makes it zero.
duration mark_of(std::optional<wall_time> time) {
  return time ? time->time_since_epoch() - sim::world_options{}.unix_time + 48h : duration{};
}

model::result_name result_for(task_status status) {
  constexpr std::array names{res::succeeded, res::failed, res::stopped, res::skipped, res::disabled, res::unavailable};
  return names.at(static_cast<std::size_t>(status));
}

/// Longer than the 1,024 bytes of it that are kept.
std::string task_error() { return "the work failed" + std::string(1100, '.'); }

/// Notes the end of a task's work, however it comes.
class work_scope {
 public:
  work_scope(stage& run, std::string key, model::operation_id grant)
      : run_{&run}, key_{std::move(key)}, grant_{grant} {}
  work_scope(const work_scope&) = delete;
  work_scope& operator=(const work_scope&) = delete;
  ~work_scope() { run_->note(entry{act::release, key_}.under(grant_)); }

 private:
  stage* run_;
  std::string key_;
  model::operation_id grant_;
};

class task_client final : public actor {
 public:
  task_client(stage& run, staged_store& where, const boost::asio::any_io_executor& executor)
      : run_{&run}, where_{&where}, store_{where.open(executor)} {}

  awaitable<void> perform(const step& next) override {
    if (next.action == "state") return read_state(next);
    if (next.action == "disable" || next.action == "enable") return set_disabled(next);
    if (next.action == "every") return run_every(next);
    if (is_drill(next)) return run_drill(*run_, where_, where_->tracer.traced(store_), task_drills(), next);
    return run_alone(next);
  }

  awaitable<bool> progress() override {
    const step enable{.action = "enable", .key = "orders"};
    const step brief{.action = "run", .key = "orders", .length = 1ms};
    co_await set_disabled(enable);
    const task_status status = co_await run_once(brief, {});
    for (const char* key : {"orders", "back-orders"}) {
      const step look{.action = "state", .key = key};
      co_await read_state(look);
    }
    co_return status == task_status::succeeded;
  }

 private:
  /// What a run's work is inside of.
  struct context {
    model::operation_id call = 0;
    model::moment asked;
    bool nested = false;
    std::optional<task_window> window;  ///< Once the work has begun.
  };

  static task_id id_of(const std::string& key) { return {"acme", key}; }

  /// Each call has a runner of its own, so that what goes on in the background is known to be that call's.
  [[nodiscard]] task_runner runner_for(const call& asked) const {
    return run_->under_test().make_tasks(
        where_->tracer.traced(store_, asked.id()),
        {.lease = lease_,
         .timeout = timeout_,
         .kept_results = static_cast<std::size_t>(run_->options().number("kept_results")),
         .on_event = where_->own_observer()});
  }

  awaitable<void> set_disabled(const step& next) {
    const bool disables = next.action == "disable";
    const model::moment began = run_->now();
    call asked =
        run_->begin(entry{disables ? act::disable : act::enable, next.key}.within(limit_in(next, 3 * timeout_)));
    const task_id id = id_of(next.key);
    const auto state = co_await where_->tracer.as(asked.id(), runner_for(asked).set_disabled(id, disables));
    if (!state) co_return end_with(asked, state.error());
    asked.end(went_well);
    call seen = run_->begin(entry{act::task_state, next.key}.since(began));
    note_state(seen, next.key, began, *state);
  }

  awaitable<void> read_state(const step& next) {
    const model::moment began = run_->now();
    call asked = run_->begin(entry{act::task_state, next.key}.within(limit_in(next, 2 * timeout_)));
    const task_id id = id_of(next.key);
    const auto state = co_await where_->tracer.as(asked.id(), runner_for(asked).state(id));
    if (!state) co_return end_with(asked, state.error());
    note_state(asked, next.key, began, *state);
  }

  void note_state(call& asked, const std::string& key, model::moment began, const task_state& state) {
    asked.end(went_well, state.running ? res::running : res::idle, state.disabled ? 1 : 0);
    run_->note(entry{act::mark, key}.since(began).with(field::wall_time, mark_of(state.last_success)));
    run_->reach("seen running", state.running);
    const std::vector<task_result>& results = state.results;
    for (const task_result& each : results) {
      run_->note(entry{act::task_result, key}
                     .under(asked.id())
                     .with(result_for(each.status))
                     .with(field::token, number_of(each.token)));
      run_->expect(each.error.empty() == (each.status == task_status::succeeded) &&
                       (each.status != task_status::failed || each.error == task_error().substr(0, 1024)),
                   "truthful", "a kept result has the wrong error");
    }
    const auto success = std::ranges::find(results, task_status::succeeded, &task_result::status);
    run_->expect(std::ranges::adjacent_find(results, std::ranges::less_equal{}, &task_result::token) == results.end() &&
                     state.failing == (success != results.begin()) &&
                     (success == results.end() || state.last_success == success->started),
                 "truthful", "a task's results are out of order, or do not agree with the rest of its state");
  }

  awaitable<void> run_alone(const step& next) {
    const bool outside = co_await this_task::renew();
    run_->expect(outside, "truthful", "renew() was false outside any task");
    co_await run_once(next, {});
  }

  awaitable<task_status> run_once(const step& next, std::optional<model::operation_id> outer) {
    const auto inside = std::make_shared<context>(context{.asked = run_->now(), .nested = outer.has_value()});
    // Taking the lock, recording the start, recording the end and releasing each have a timeout.
    call asked = run_->begin(entry{act::task, next.key}.under(outer).within(limit_in(next, 4 * timeout_)));
    inside->call = asked.id();
    const task_runner::work job = [this, &next, inside](task_window window) { return work(next, inside, window); };
    const task_id id = id_of(next.key);
    const task_result result = co_await where_->tracer.as(asked.id(), runner_for(asked).run(id, job));
    asked.end(went_well, result_for(result.status));
    run_->reach(result_for(result.status));
    const bool needs_no_error = result.status == task_status::succeeded || result.status == task_status::skipped ||
                                result.status == task_status::disabled;
    run_->expect(result.error.empty() == needs_no_error, "truthful", "a run's error does not go with its status");
    run_->expect(!inside->window || (result.token == inside->window->token && result.started == inside->window->until),
                 "truthful", "a run's result does not name the window that its work was given");
    co_return result.status;
  }

  /// Lets the schedule run for some periods, and then cancels it.
  awaitable<void> run_every(const step& next) {
    const duration period = std::max<duration>(next.length, 50ms);
    call asked = run_->begin(entry{act::schedule, next.key}.with(field::period, period));
    const auto unit =
        std::make_shared<const step>(step{.action = "run", .key = next.key, .length = period * next.number / 2});
    const task_runner::work job = [this, unit, id = asked.id()](task_window window) {
      return work(*unit, std::make_shared<context>(context{.call = id, .asked = last_request_of(id)}), window);
    };
    const auto signal = std::make_shared<boost::asio::cancellation_signal>();
    boost::asio::steady_timer timer{store_.executor, limit_in(next, period * 7 / 2)};
    timer.async_wait([waiting = std::weak_ptr{signal}](boost::system::error_code error) {
      if (const auto still = waiting.lock(); still && !error) still->emit(boost::asio::cancellation_type::terminal);
    });
    const task_id id = id_of(next.key);
    auto repeating = where_->tracer.as(asked.id(), never_returning(runner_for(asked).run_every(id, period, job)));
    auto token = boost::asio::bind_cancellation_slot(signal->slot(), boost::asio::use_awaitable);
    try {
      co_await boost::asio::co_spawn(store_.executor, std::move(repeating), token);
    } catch (const boost::system::system_error& error) {
      if (error.code() != boost::asio::error::operation_aborted) throw;
      co_return;
    }
    run_->expect(false, "truthful", "run_every ended by itself");
  }

  static awaitable<bool> never_returning(awaitable<void> schedule) {
    co_await std::move(schedule);
    co_return false;
  }

  /// When a schedule first asked for the lease that it has now.
  [[nodiscard]] model::moment last_request_of(model::operation_id schedule) const {
    const model::store_call* first = nullptr;
    for (const model::store_call& each : run_->store_calls()) {
      if (each.caller != schedule || each.verb != model::store_verb::acquire) continue;
      if (first == nullptr || first->owner != each.owner) first = &each;
    }
    return first == nullptr ? model::moment{.order = 1} : first->start;
  }

  /// What a task may count on after asking at `asked`: its lease, less the margin and its own clock's error.
  [[nodiscard]] duration promise_since(model::moment asked) const {
    return std::max(asked.time + (lease_ * 98 / 100) - run_->world().now(), duration::zero());
  }

  awaitable<void> work(const step& next, std::shared_ptr<context> inside, task_window window) {
    inside->window = window;
    const model::operation_id grant = run_->note(entry{act::acquire, next.key}
                                                     .since(inside->asked)
                                                     .with(res::acquired)
                                                     .with(field::token, number_of(window.token))
                                                     .with(field::time_left, promise_since(inside->asked)));
    const work_scope until_over{*run_, next.key, grant};
    run_->note(entry{act::mark, next.key}.since(inside->asked).with(field::wall_time, mark_of(window.since)));
    expect_window(window);
    call units = run_->begin(entry{act::task_work, next.key}
                                 .under(inside->call)
                                 .with(field::token, number_of(window.token))
                                 .with(field::wall_time, mark_of(window.until)));
    if (next.action == "nest") {
      const step inner{.action = "run",
                       .key = next.key == "orders" ? "back-orders" : "orders",
                       .length = next.length,
                       .number = next.number};
      const task_status status = co_await run_once(inner, inside->call);
      run_->reach("nested run outlasted the outer lease", status == task_status::succeeded && next.length > lease_);
    }
    for (std::int64_t unit = 0; unit <= next.number; ++unit) {
      co_await sleep_for(next.action == "nest" ? 1ms : next.length / (next.number + 1));
      const bool renewed = co_await renew(next.key, grant, *inside);
      if (!renewed) co_return units.end(went_wrong, res::stopped);
    }
    if (next.action == "fail") {
      units.end(went_wrong, res::threw);
      throw work_failure{task_error()};
    }
    units.end(went_well);
    run_->reach("outlasted its first lease", next.length > lease_);
  }

  // The window was fixed a few handlers ago, and only a fault can have moved the clock since.
  void expect_window(const task_window& window) {
    const wall_time now = std::max(std::chrono::system_clock::now(), window.since.value_or(wall_time{}));
    const auto moves_clock = [](const sim::fault& each) { return each.node == sim::this_node::name(); };
    run_->expect(window.since <= window.until &&
                     (window.until == now || std::ranges::any_of(run_->script().faults, moves_clock)),
                 "task-progress", "a window does not end at the start of its run");
  }

  awaitable<bool> renew(std::string key, model::operation_id grant, const context& inside) {
    const model::moment began = run_->now();
    const std::size_t first_call = run_->store_calls().size();
    call asked = run_->begin(entry{act::renew, key}.under(grant));
    const bool renewed = co_await where_->tracer.as(asked.id(), this_task::renew());
    // Of a nested run, the lease that was lost may be the outer one.
    asked.end(renewed ? went_well : went_wrong, renewed ? res::held : inside.nested ? res::stopped : res::lost);
    run_->reach("renewal refused", !renewed);
    if (!renewed) co_return false;
    run_->note(entry{act::look, key}.under(grant).with(field::time_left, promise_since(began)));
    const auto renewals =
        std::ranges::count_if(std::span{run_->store_calls()}.subspan(first_call), [&](const model::store_call& each) {
          return each.caller == asked.id() && each.reply == model::store_reply::yes;
        });
    run_->expect(!where_->traces_primitives() || renewals == (inside.nested ? 2 : 1), "truthful",
                 "renew() did not renew the lease of each task around it");
    co_return true;
  }

  stage* run_;
  staged_store* where_;
  duration lease_ = run_->options().length("lease");
  duration timeout_ = run_->options().length("timeout");
  store store_;
};

void set_up_task(stage& run) {
  const model::lease_terms leases{.lease = run.options().length("lease"), .timeout = run.options().length("timeout")};
  const model::lock_terms terms{.lease = leases.lease};
  run.check("task-progress", model::task_progress);
  run.check("mutual-exclusion", [terms](const auto& all) { return model::mutual_exclusion(all, terms); });
  run.check("fencing-monotonic", model::fencing_monotonic);
  auto& where = run.keep<staged_store>(run);
  run.on_start([&](const auto& executor) { return std::make_shared<task_client>(run, where, executor); });
  check_leases(run, where, leases);
  if (!where.traces_primitives()) return;
  const auto kept = static_cast<std::size_t>(run.options().number("kept_results"));
  run.check("truthful", [leases, kept](const auto& all) { return model::truthful_tasks(all, leases, kept); });
  if (where.observed()) run.check("events", model::task_events);
}

}  // namespace

workload task_workload() {
  return {.name = "task",
          .options = with_lease_options({{"lease", {3s, 1s, 5s}}, {"kept_results", {10, 1, 2}}}, "none"),
          .actions = with_drills({{.name = "run", .weight = 12, .keyed = true, .timed = true, .numbers = 4},
                                  {.name = "fail", .weight = 2, .keyed = true, .timed = true},
                                  {.name = "nest", .keyed = true, .timed = true, .numbers = 4},
                                  {.name = "every", .keyed = true, .timed = true, .numbers = 4},
                                  {.name = "state", .weight = 3, .keyed = true},
                                  {.name = "disable", .keyed = true},
                                  {.name = "enable", .weight = 2, .keyed = true}},
                                 task_drills()),
          .properties = with_lease_properties({"task-progress", "mutual-exclusion", "fencing-monotonic"}),
          .probes = {"succeeded", "failed", "stopped", "skipped", "disabled", "unavailable", "seen running",
                     "renewal refused", "outlasted its first lease", "nested run outlasted the outer lease"},
          .shape_of = lease_shape,
          .set_up = set_up_task};
}

}  // namespace fencepost::properties::internal
