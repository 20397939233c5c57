#include "drills/drill.hpp"
#include "workloads/support.hpp"
#include "workloads/workloads.hpp"

namespace fencepost::properties::internal {
namespace {

constexpr const char* gate_name = "indexes";

gate_options gate_options_of(const settings& chosen) {
  gate_options options{.lease = chosen.length("lease"),
                       .wait = chosen.length("wait"),
                       .marker_lifetime = chosen.length("marker_lifetime"),
                       .timeout = chosen.length("timeout")};
  if (chosen.text("fallback") == "skip") options.fallback = gate_fallback::skip;
  if (chosen.text("fallback") == "fail") options.fallback = gate_fallback::fail;
  return options;
}

class gate_client final : public actor {
 public:
  gate_client(stage& run, staged_store& where, const boost::asio::any_io_executor& executor)
      : run_{&run}, where_{&where}, store_{where.open(executor)} {}

  awaitable<void> perform(const step& next) override {
    if (is_drill(next)) {
      co_await run_drill(*run_, where_, where_->tracer.traced(store_), gate_drills(), next);
    } else if (next.action.starts_with("destroy")) {
      co_await destroy(next);
    } else {
      co_await pass(next);
    }
  }

  awaitable<bool> progress() override {
    const step brief{.action = "run", .length = 1ms};
    const std::string_view result = co_await pass(brief);
    co_return result == res::ran.text || result == res::skipped.text || result == res::ran_not_recorded.text;
  }

 private:
  /// The third definition has the version of the first, and another name for a step.
  [[nodiscard]] run_once_gate gate_for(const call& asked, std::int64_t number,
                                       std::function<awaitable<void>()> set_up) const {
    const gate_definition definition{
        gate_name,
        number == 2 ? "2" : "1",
        {{"first", std::move(set_up)}, {number == 3 ? "other" : "second", [] { return sleep_for(1ms); }}}};
    gate_options chosen = options_;
    chosen.on_event = where_->own_observer();
    return run_->under_test().make_gate(where_->tracer.traced(store_, asked.id()), definition, chosen);
  }

  awaitable<void> work(model::action_name action, model::operation_id parent, std::int64_t definition, duration length,
                       bool fails) {
    call doing = run_->begin(entry{action}.under(parent).with(field::definition, definition));
    co_await sleep_for(length);
    doing.end(fails ? went_wrong : went_well);
    if (fails) throw work_failure{};
  }

  awaitable<std::string_view> pass(const step& next) {
    const std::int64_t definition = next.action == "run-new" ? 2 + next.number : 1;
    // Two reads, the lock, two writes and the release each have a timeout. The second step takes a millisecond.
    const duration limit = limit_in(next, options_.wait + (6 * options_.timeout) + 1ms);
    call asked = run_->begin(entry{act::gate}.with(field::definition, definition).waiting(options_.wait).within(limit));
    const run_once_gate gate = gate_for(asked, definition, [&] {
      return work(act::set_up, asked.id(), definition, next.length, next.action == "fail");
    });
    constexpr std::array names{res::ran, res::skipped, res::ran_without_lock, res::ran_not_recorded, res::gave_up};
    model::result_name result;
    try {
      const gate_result answer = co_await where_->tracer.as(asked.id(), gate.run());
      result = names.at(static_cast<std::size_t>(answer));
    } catch (const work_failure&) {
      result = res::threw;
    } catch (const store_failure& error) {
      run_->expect(*error.what() != '\0', "truthful", "a gate failed, and gave no cause");
      result = res::refused;
    }
    asked.end(went_well, result);
    run_->reach(result);
    co_return result.text;
  }

  awaitable<void> destroy(const step& next) {
    // The first clear, its repeat if it was slow, a sign of life that is on its way, and the last clear each have a
    // timeout.
    call asked = run_->begin(entry{act::destroy}.within(limit_in(next, 4 * options_.timeout)));
    const run_once_gate gate = gate_for(asked, 1, [] { return sleep_for(1ms); });
    const std::function<awaitable<void>()> tear_down = [&] {
      return work(act::tear_down, asked.id(), 0, next.length, next.action == "destroy-failing");
    };
    constexpr std::array names{res::done, res::not_started, res::done_not_cleared};
    model::result_name result = res::threw;
    try {
      const destroy_result answer = co_await where_->tracer.as(asked.id(), gate.destroy(tear_down));
      result = names.at(static_cast<std::size_t>(answer));
    } catch (const work_failure&) {  // NOLINT(bugprone-empty-catch): the result says so.
    }
    asked.end(went_well, result);
    run_->reach("destroy " + std::string{result.text});
  }

  stage* run_;
  staged_store* where_;
  gate_options options_ = gate_options_of(run_->options());
  store store_;
};

void set_up_once(stage& run) {
  const gate_options options = gate_options_of(run.options());
  const model::gate_terms terms{
      .lock = {.lease = options.lease, .renew_every = options.lease / 3, .timeout = options.timeout},
      .marker_lifetime = options.marker_lifetime,
      .fallback = static_cast<model::gate_terms::fallback_choice>(options.fallback)};
  run.check("run-once", [terms](const auto& all) { return model::run_once(all, terms.marker_lifetime); });
  auto& where = run.keep<staged_store>(run);
  run.on_start([&](const auto& executor) { return std::make_shared<gate_client>(run, where, executor); });
  check_leases(run, where, terms.lock);
  check_waiting(run, where, terms.lock);
  if (!where.traces_primitives()) return;
  run.check("truthful", [terms](const auto& all) { return model::truthful_gates(all, terms); });
  run.check("cost", [terms](const auto& all) { return model::gate_cost(all, terms); });
  if (where.observed())
    run.check("events", [terms](const auto& all) { return model::gate_events(all, terms, gate_name); });
}

}  // namespace

workload once_workload() {
  return {.name = "once",
          .options = with_lease_options({{"lease", {3s, 1s}},
                                         {"wait", {5s, 300ms, 2s}},
                                         {"marker_lifetime", {5min, 5min, 3s, 10s}},
                                         {"fallback", {"proceed", "proceed", "skip", "fail"}}},
                                        "none"),
          .actions = with_drills({{.name = "run", .weight = 12, .timed = true},
                                  {.name = "run-new", .weight = 3, .timed = true, .numbers = 2},
                                  {.name = "fail", .timed = true},
                                  {.name = "destroy", .weight = 3, .timed = true},
                                  {.name = "destroy-failing", .timed = true}},
                                 gate_drills()),
          .properties = with_lease_properties({"run-once", "in-order", "prompt"}),
          .probes = {"ran", "skipped", "ran-without-lock", "ran-not-recorded", "gave-up", "threw", "refused",
                     "destroy done", "destroy not-started", "destroy done-not-cleared", "destroy threw"},
          .shape_of =
              [](const settings& chosen) {
                shape form = lease_shape(chosen);
                form.edges.push_back(chosen.length("wait"));
                form.recovery += chosen.length("wait");
                return form;
              },
          .set_up = set_up_once};
}

}  // namespace fencepost::properties::internal
