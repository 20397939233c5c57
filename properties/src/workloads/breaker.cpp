#include "drills/drill.hpp"
#include "workloads/backend.hpp"
#include "workloads/workloads.hpp"

namespace fencepost::properties::internal {
namespace {

constexpr duration attempt_timeout = 1s;

/// What `retry_if` turns down.
struct fatal_failure : work_failure {};

bool deserves_a_retry(const std::exception_ptr& thrown) {
  try {
    std::rethrow_exception(thrown);
  } catch (const fatal_failure&) {
    return false;
  } catch (...) {
    return true;
  }
}

model::result_name result_for(breaker_state state) {
  constexpr std::array names{res::closed, res::open, res::half_open, res::isolated};
  return names.at(static_cast<std::size_t>(state));
}

model::breaker_terms breaker_terms_of(const settings& chosen) {
  const auto count = [&](std::string_view name) { return static_cast<std::size_t>(chosen.number(name)); };
  return {.threshold = count("threshold"),
          .window = chosen.length("window"),
          .percent = count("percent"),
          .break_length = chosen.length("break_length"),
          .probe_timeout = chosen.length("probe_timeout"),
          .retries = count("retries"),
          .first_delay = 40ms,
          .max_delay = 160ms,
          .attempt_timeout = attempt_timeout,
          .timeout = chosen.length("timeout")};
}

class breaker_client final : public actor {
 public:
  breaker_client(stage& run, const staged_backend& backend, boost::asio::any_io_executor executor)
      : run_{&run},
        backend_{&backend},
        executor_{std::move(executor)},
        breaker_{run.under_test().make_breaker(options())},
        retry_{run.under_test().make_retry(retries())} {
    record(entry{act::new_breaker});
  }

  awaitable<void> perform(const step& next) override {
    if (next.action == "isolate" || next.action == "reset") {
      next.action == "reset" ? breaker_.reset() : breaker_.isolate();
      record(entry{next.action == "reset" ? act::reset : act::isolate});
    } else if (next.action == "permit") {
      co_await use_permit(next);
    } else if (next.action == "state") {
      record_state();
    } else if (is_drill(next)) {
      const store none{executor_};
      co_await run_drill(*run_, nullptr, none, breaker_drills(), next);
    } else {
      co_await guarded_call(next);
    }
  }

  awaitable<bool> progress() override {
    const step reset{.action = "reset"};
    if (record_state() == breaker_state::isolated) co_await perform(reset);
    const step brief{.action = "call", .length = 1ms};
    const bool worked = co_await guarded_call(brief);
    co_return worked&& record_state() == breaker_state::closed;
  }

  void audit() override { run_->audit("open attempts", attempts_.use_count() - 1); }

 private:
  [[nodiscard]] breaker_options options() const {
    const auto threshold = static_cast<std::uint32_t>(terms_.threshold);
    breaker_options chosen{.name = "backend",
                           .consecutive_failures = threshold,
                           .break_length = terms_.break_length,
                           .probe_timeout = terms_.probe_timeout};
    if (terms_.window != duration::zero()) {
      chosen.ratio = {static_cast<std::uint32_t>(terms_.percent), terms_.window, threshold};
    }
    chosen.on_event = [run = run_](const event& happened) {
      constexpr std::array<std::pair<model::result_name, model::result_name>, 4> states{
          {{res::breaker_opened, res::open},
           {res::breaker_half_opened, res::half_open},
           {res::breaker_closed, res::closed},
           {res::breaker_isolated, res::isolated}}};
      for (const auto& [name, state] : states) {
        if (name.text != name_of(happened.kind) || happened.subject != "backend") continue;
        run->reach(happened.kind == event_kind::breaker_opened ? "tripped" : state.text);
        run->note(entry{act::transition}.with(state));
      }
    };
    return chosen;
  }

  [[nodiscard]] retry_options retries() const {
    retry_options chosen{.retries = static_cast<std::uint32_t>(terms_.retries),
                         .first_delay = terms_.first_delay,
                         .max_delay = terms_.max_delay,
                         .attempt_timeout = attempt_timeout,
                         .timeout = terms_.timeout};
    if (run_->options().on("retry_if")) chosen.retry_if = deserves_a_retry;
    return chosen;
  }

  model::operation_id record(entry what) {
    run_->reach("refused", is(what, res::refused));
    return run_->note(std::move(what).with(field::steady_time, std::chrono::steady_clock::now().time_since_epoch()));
  }

  model::operation_id record_admission(bool admitted, duration retry_after) {
    return record(entry{act::admit}
                      .with(admitted ? res::admitted : res::refused)
                      .with(field::nanoseconds_to_wait, retry_after.count()));
  }

  breaker_state record_state() {
    const breaker_state state = breaker_.state();
    record(entry{act::state}.with(result_for(state)));
    return state;
  }

  awaitable<void> attempt(const step& next, model::operation_id admission) {
    const std::shared_ptr<int> open = attempts_;
    call trying = run_->begin(entry{act::attempt}.under(admission).within(limit_in(next, attempt_timeout)));
    const bool answered = co_await backend_->ask(next.length, 2 * attempt_timeout);
    if (next.action == "call-fatal") {
      trying.end(went_wrong, run_->options().on("retry_if") ? res::fatal : res::failed);
      throw fatal_failure{};
    }
    const bool worked = answered && next.action != "call-failing";
    trying.end(worked ? went_well : went_wrong);
    if (!worked) throw work_failure{};
  }

  awaitable<bool> guarded_call(const step& next) {
    const boost::asio::cancellation_state cancellation = co_await boost::asio::this_coro::cancellation_state;
    std::optional<model::operation_id> admission;
    const auto with_retries = [&] {
      admission = record_admission(true, {});
      return retry_.call([this, &next, id = *admission] { return attempt(next, id); });
    };
    bool aborted = false;
    try {
      const auto result = co_await breaker_.call(with_retries);
      if (result) {
        record(entry{act::report}.under(admission).with(res::success));
      } else {
        record_admission(false, result.retry_after);
      }
      co_return result.value.has_value();
    } catch (const boost::system::system_error& error) {
      aborted = error.code() == boost::asio::error::operation_aborted;
      run_->expect(aborted || error.code() == boost::asio::error::timed_out, "breaker-model",
                   "a call threw what no attempt had");
    } catch (const work_failure&) {  // NOLINT(bugprone-empty-catch): recorded below.
    }
    const bool cancelled = cancellation.cancelled() != boost::asio::cancellation_type::none;
    run_->reach(cancelled ? "call cancelled" : "retries exhausted");
    run_->expect(aborted == cancelled, "breaker-model",
                 "a call threw operation_aborted without a cancellation, or the reverse");
    if (admission) record(entry{act::report}.under(admission).with(cancelled ? res::neutral : res::failure));
    co_return false;
  }

  /// Holds a permit for the step's length, then reports the outcome that its number names, or drops it.
  awaitable<void> use_permit(const step& next) {
    std::optional<permit> leave = breaker_.admit();
    const model::operation_id admission = record_admission(static_cast<bool>(*leave), leave->retry_after());
    if (!*leave) co_return;
    constexpr std::array names{res::success, res::failure, res::neutral, res::neutral};
    auto choice = static_cast<std::size_t>(next.number);
    try {
      co_await sleep_for(next.length);
    } catch (const boost::system::system_error&) {
      choice = 3;
    }
    if (choice < 3) {
      leave->report(static_cast<call_outcome>(choice));
      leave->report(call_outcome::failure);  // Only the first counts.
    }
    leave.reset();
    record(entry{act::report}.under(admission).with(names.at(choice)));
    record_state();
  }

  stage* run_;
  const staged_backend* backend_;
  boost::asio::any_io_executor executor_;
  model::breaker_terms terms_ = breaker_terms_of(run_->options());
  breaker breaker_;
  retry_policy retry_;
  std::shared_ptr<int> attempts_ = std::make_shared<int>();  ///< Each open attempt has a share.
};

void set_up_breaker(stage& run) {
  auto& backend = run.keep<staged_backend>(run, "backend");
  run.on_start([&](const auto& executor) { return std::make_shared<breaker_client>(run, backend, executor); });
  const model::breaker_terms terms = breaker_terms_of(run.options());
  run.check("breaker-model", [terms](const auto& all) { return model::breaker_model(all, terms); });
  run.check("in-time", model::in_time);
  run.check("drills", model::drills_pass);
}

}  // namespace

workload breaker_workload() {
  return {.name = "breaker",
          .options = {{"threshold", {2, 1, 5}},
                      {"window", {0s, 0s, 2s}},
                      {"percent", {50, 100}},
                      {"break_length", {1s, 200ms}},
                      {"probe_timeout", {2s, 300ms}},
                      {"retries", {0, 0, 0, 1, 1, 3, 3, 70}},
                      {"timeout", {12s, 12s, 1500ms}},
                      {"retry_if", {"off", "on"}}},
          .actions = with_drills({{.name = "call", .weight = 8, .timed = true},
                                  {.name = "call-failing", .weight = 8, .timed = true},
                                  {.name = "call-fatal", .timed = true},
                                  {.name = "permit", .weight = 8, .timed = true, .numbers = 4},
                                  {.name = "state", .weight = 2},
                                  {.name = "isolate"},
                                  {.name = "reset"}},
                                 breaker_drills()),
          .properties = {"breaker-model", "in-time", "drills"},
          .probes = {"tripped", "half-open", "closed", "isolated", "refused", "call cancelled", "retries exhausted"},
          .shape_of =
              [](const settings& chosen) {
                const duration break_length = chosen.length("break_length");
                const duration probe_timeout = chosen.length("probe_timeout");
                return shape{.servers = {"backend"},
                             .most_clients = 2,
                             .longest = 3s,
                             .edges = {break_length, probe_timeout},
                             .recovery = std::max<duration>(chosen.length("timeout"), 12s) +
                                         (2 * (break_length + probe_timeout))};
              },
          .set_up = set_up_breaker};
}

}  // namespace fencepost::properties::internal
