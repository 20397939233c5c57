#include <test_framework.hpp>

#include "stores/rules/grant_log.hpp"
#include "stores/rules/lock_rules.hpp"
#include "stores/rules/record_rules.hpp"

namespace {

using namespace std::chrono_literals;

/// One lock with a lease of 10 s, and so an offer of half a second.
struct ruled_lock {
  template <class Rule>
  auto apply(const std::string& owner, bool waits, const Rule& rule) {
    const fencepost::lock_request request{.key = "k", .owner = {owner}, .lease = 10s, .wait = waits};
    fencepost::detail::lock_rules rules{record, request, {.now = now, .serial = now / 1us}};
    const auto answer = rule(rules);
    woken.clear();
    for (const auto& [who, after] : rules.wake_ups()) woken += who + "+" + std::to_string(after / 1ms) + " ";
    return answer;
  }
  fencepost::lock_answer acquire(const std::string& owner, bool waits = true) {
    return apply(owner, waits, [](auto& rules) { return rules.acquire(true); });
  }
  bool renew(const std::string& owner) {
    return apply(owner, false, [](auto& rules) { return rules.renew(); });
  }
  bool release(const std::string& owner) {
    return apply(owner, false, [](auto& rules) { return rules.release(); });
  }

  fencepost::detail::lock_record record;
  fencepost::duration now = 1s;
  std::string woken;
};

}  // namespace

TEST_CASE_METHOD(ruled_lock, "the rules grant a lock to one owner until its lease has run out") {
  const auto first = acquire("a").token;
  REQUIRE(first);
  CHECK(acquire("a").token == first);
  now += 4s;
  CHECK(acquire("b", false).retry_after == 6s);
  CHECK((!renew("b") && !release("b") && renew("a")));
  now += 10s;
  CHECK_FALSE(renew("a"));
  CHECK(acquire("b", false).token > first);
}

TEST_CASE_METHOD(ruled_lock, "the rules offer a free lock down the line, and tell each waiter its turn") {
  for (const char* owner : {"a", "b", "c", "d", "e"}) acquire(owner);
  REQUIRE(release("a"));
  CHECK(woken == "b+0 c+500 d+1000 e+1500 ");
  CHECK_FALSE(renew("b"));
  CHECK_FALSE(acquire("newcomer", false).token);
  SECTION("an offer that is turned down goes on at once") {
    CHECK_FALSE(release("b"));
    CHECK(woken == "c+0 d+500 e+1000 ");
  }
  SECTION("a waiter that leaves brings the turns behind it forward") {
    now += 100ms;
    release("c");
    CHECK(woken == "d+400 e+900 ");
  }
  SECTION("the turns of the dead run out with nobody asking") {
    now += 1500ms;
    CHECK(acquire("e").token);
  }
  SECTION("a waiter that asks early is not served") {
    now += 600ms;
    CHECK_FALSE(acquire("e").token);
    CHECK(woken.starts_with("c+0 "));
  }
}

TEST_CASE("the rules claim a record that is absent, and give time only to an entry or a fading claim") {
  using fencepost::read_mode;
  using fencepost::detail::record_state;
  const auto effect = [](read_mode mode, const std::optional<record_state>& found) {
    return effect_of(fencepost::record_query{.mode = mode, .lifetime = 10s, .keep_for = 3s}, found);
  };
  const record_state entry{.has_value = true, .time_left = 1s};
  CHECK_FALSE(effect(read_mode::peek, {}).claims);
  CHECK((effect(read_mode::claim, {}).claims && effect(read_mode::reset, entry).claims));
  CHECK((!effect(read_mode::claim, entry).claims && effect(read_mode::claim, entry).time_left == 3s));
  CHECK(effect(read_mode::claim, record_state{.time_left = 4s}).time_left == 10s);
  CHECK_FALSE(effect(read_mode::claim, record_state{.time_left = 5s}).time_left);
  CHECK_FALSE(effect(read_mode::peek, record_state{.time_left = 4s}).time_left);
}

TEST_CASE("the rules write a record only over the expected revision, and know a write that has landed") {
  using fencepost::detail::record_state;
  using enum fencepost::detail::write_effect;
  const fencepost::record_write change{.fresh = {2}, .expected = {1}};
  CHECK(effect_of(change, record_state{.written = {1}}) == made);
  CHECK(effect_of(change, record_state{.written = {2}}) == made_before);
  CHECK(effect_of(change, record_state{.written = {3}}) == refused);
  CHECK(fencepost::detail::effect_of(change, std::nullopt) == refused);
}

TEST_CASE("the rules make a throttle's grants once each, and say when the next can be") {
  fencepost::detail::grant_log log;
  const auto ask = [&](const char* owner, fencepost::duration now, std::uint32_t grants = 2) {
    return log.ask({"k", {owner}, grants, 10s}, now, 1s);
  };
  CHECK((ask("a", 100s).is_new && ask("b", 104s).is_new));
  CHECK((!ask("a", 105s).is_new && ask("a", 105s).wait == 0s));
  CHECK(ask("c", 105s).wait == 6s);
  CHECK(ask("c", 105s, 1).wait == 10s);
  CHECK(ask("c", 111s).is_new);
  CHECK(log.ask({"k", {"d"}, 1, 3s}, 112s, 0s).wait == 2s);
}
