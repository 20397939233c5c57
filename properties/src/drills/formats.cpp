// Values that release 1 stored open whole, today's are written the same way, and those of a newer release or damaged
// ones are dealt with as documented.
#include "drills/scripts.hpp"
#include "staging/sealed.hpp"

namespace fencepost::properties::internal {
namespace {

using field_list = std::vector<std::string>;

/// One record of a store in memory, and the events of what is built on that store.
class stored_value {
 public:
  stored_value(drill& d, std::shared_ptr<record_store> store::* part, std::string key)
      : where{d.in_memory({.on_event = [heard = events_](const event& each) { heard->push_back(each.kind); }})},
        records_{where.*part},
        key_{std::move(key)} {}

  awaitable<void> set(std::string value, duration lifetime = 1h) {
    std::vector<record_query> clear(1);
    clear[0] = {.key = key_, .mode = read_mode::reset, .fresh = {1}};
    const record_write change{key_, std::move(value), {2}, {1}, lifetime};
    co_await records_->read(clear, deadline::max());
    co_await records_->write(change, deadline::max());
  }

  awaitable<record> get() {
    std::vector<record_query> query(1);
    query[0].key = key_;
    const auto found = co_await records_->read(query, deadline::max());
    co_return found->at(0).value_or(record{});
  }

  /// Whether the observer has heard of damage this many times since the last call, and of nothing else.
  bool heard_of_damage(std::size_t times) {
    return std::exchange(*events_, {}) == std::vector(times, event_kind::record_damaged);
  }

 private:
  std::shared_ptr<std::vector<event_kind>> events_ = std::make_shared<std::vector<event_kind>>();

 public:
  store where;

 private:
  std::shared_ptr<record_store> records_;
  std::string key_;
};

std::string damaged(std::string sealed) {
  ++sealed.back();
  return sealed;
}

/// Sealed with a right checksum, around bytes that are not fields.
std::string malformed(const std::string& body) { return checksum_of(body) + body; }

}  // namespace

awaitable<void> stored_tasks(drill& d) {
  stored_value stored{d, &store::records, R"(task:shop\:eu:a\\b\::index:all)"};
  const task_runner tasks{stored.where, {.name_space = "shop:eu"}};
  const task_id id{"a\\b:", "index:all"};
  int runs = 0;
  const task_runner::work job = [&](task_window /*window*/) {
    ++runs;
    return sleep_for(0s);
  };
  const field_list fields{"task/1", "7", "0", "1", "1", "1", "5000", "1", "broken", "6000", "7", "0", "", "5000", "6"};
  co_await stored.set(seal(fields));
  task_state state = d.value(co_await tasks.state(id));
  d.require(!state.running && state.failing && state.disabled && state.last_success == wall_time{5000ns} &&
                state.results.size() == 2 && state.results[0].status == task_status::failed &&
                state.results[0].error == "broken" && state.results[0].started == wall_time{6000ns} &&
                state.results[1].token.value == 6,
            "a task's state from release 1 opens whole");
  co_await tasks.set_disabled(id, true);
  d.require((co_await stored.get()).written.value == 2, "a switch that changes nothing writes nothing");
  co_await tasks.set_disabled(id, false);
  field_list enabled = fields;
  enabled[4] = "0";
  const record rewritten = co_await stored.get();
  d.require(rewritten.value == seal(enabled) && rewritten.time_left == forever,
            "a task's state is written as release 1 wrote it");

  field_list ahead = enabled;
  ahead[1] = "9000000000000000000";
  co_await stored.set(seal(ahead));
  const task_result fenced = co_await tasks.run(id, job);
  d.require(fenced.status == task_status::stopped && runs == 0, "a run does not begin after one with a higher token");

  const field_list newer{"task/2", "anything"};
  const field_list no_number{"task/1", "seven", "0", "0", "0", "0", "0"};
  for (const std::string& unreadable : field_list{seal(newer), seal(no_number), malformed("6:task/19:7"),
                                                  malformed("6:task/11"), malformed("6:task/1x:")}) {
    co_await stored.set(unreadable);
    const auto seen = co_await tasks.state(id);
    const auto switched = co_await tasks.set_disabled(id, true);
    const task_result result = co_await tasks.run(id, job);
    d.require(!seen && seen.error().fault == store_fault::refused && !switched &&
                  result.status == task_status::unavailable && mentions(result.error, "newer release") && runs == 0,
              "a task's state from a newer release is refused");
    d.require((co_await stored.get()).value == unreadable, "it is left as it is");
  }
  d.require(stored.heard_of_damage(0), "it is not called damaged");

  co_await stored.set(damaged(seal(fields)));
  co_await tasks.set_disabled(id, false);
  d.require(stored.heard_of_damage(0), "damage is not told before it is overwritten");
  const task_result result = co_await tasks.run(id, job);
  state = d.value(co_await tasks.state(id));
  d.require(result.status == task_status::succeeded && state.results.size() == 1, "a damaged state is a blank one");
  d.require(stored.heard_of_damage(1), "damage is told once");
}

awaitable<void> stored_markers(drill& d) {
  stored_value stored{d, &store::records, "gate:default:indexes"};
  const auto nothing = [] { return sleep_for(0s); };
  const gate_definition definition{"indexes", "v7", {{"second", nothing}, {"first", nothing}}};
  const run_once_gate gate{stored.where, definition};
  const field_list described{"v7", "first", "second"};
  const field_list done{"marker/1", checksum_of(seal(described))};
  co_await stored.set(seal(done));
  d.require(co_await gate.run() == gate_result::skipped, "a marker from release 1 is honoured");

  const field_list newer{"marker/2", done[1]};
  for (const bool is_damaged : {false, true}) {
    const std::string unreadable = is_damaged ? damaged(seal(done)) : seal(newer);
    co_await stored.set(unreadable);
    d.require(co_await gate.run() == gate_result::ran, "a marker that cannot be read is absent");
    d.require(stored.heard_of_damage(is_damaged ? 1 : 0), "only a damaged one is called so");
    d.require((co_await stored.get()).value == seal(done), "a marker is written as release 1 wrote it");
  }

  // A destroyer is believed until the record has this much left.
  const field_list destroying{"marker/1", "", "dead-destroyer", std::to_string(duration{59min + 58s}.count())};
  co_await stored.set(seal(destroying));
  d.require(co_await gate.run() == gate_result::ran_not_recorded, "a run that overlaps a tear-down is not recorded");
  const std::function<awaitable<void>()> tear_down = nothing;
  co_await gate.destroy(tear_down);
  d.require(co_await gate.run() == gate_result::ran_not_recorded, "one tear-down's end does not end another");
  co_await sleep_for(2100ms);
  d.require(co_await gate.run() == gate_result::ran, "a destroyer that gives no sign of life is forgotten");
  co_await stored.set(seal(destroying));
  co_await sleep_for(2100ms);
  d.require(co_await gate.run() == gate_result::ran, "it is forgotten even if the record outlasts it");
}

awaitable<void> stored_entries(drill& d) {
  stored_value stored{d, &store::cache, R"(cache:a\:b:key:tea)"};
  const cache<int> values{stored.where, {.name = "a:b", .lifetime = 1min, .max_stale = 5s}};
  const cache_tags red{"red"};
  co_await values.set("tea", 42, red);
  const record written = co_await stored.get();
  field_list fields = unseal(written.value);
  d.require(fields.size() == 7 && fields[0] == "entry/1" && fields[1] == "5000000000" && fields[2] == "42" &&
                fields[3].empty() && fields[5] == "red" && written.time_left > 64s && written.time_left <= 65s,
            "an entry is written as release 1 wrote it");
  fields[2] = "43";
  co_await stored.set(seal(fields));
  d.require((co_await values.peek("tea")).value == 43, "an entry from release 1 opens whole");

  field_list newer = fields;
  newer[0] = "entry/2";
  field_list of_another_type = fields;
  of_another_type[2] = "43 apples";
  const cache<int>::loader load = []() -> awaitable<int> { co_return 44; };
  for (const std::string& unreadable : field_list{seal(newer), damaged(seal(fields)), seal(of_another_type)}) {
    co_await stored.set(unreadable);
    const cache_result<int> got = co_await values.get("tea", load, red);
    d.require(got.status == cache_status::loaded && got.value == 44 && !got.bypassed,
              "an entry that cannot be read is a miss");
    d.require(stored.heard_of_damage(1), "the observer hears of it");
    co_await sleep_for(1ms);
    d.require((co_await values.peek("tea")).value == 44, "the load replaces it");
  }
  co_await values.drop_tag("red");
  const cache_result<int> dropped = co_await values.peek("tea");
  d.require(!dropped && stored.heard_of_damage(0), "an entry whose tag was dropped is a miss, and is not damaged");
}

}  // namespace fencepost::properties::internal
