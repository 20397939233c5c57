// The Lua against the C++ rules, which the memory store applies as they are.
#include <fmt/format.h>
#include <rapidcheck.h>

#include "scene.hpp"

namespace {

// Calls come at multiples of 10 ms and nothing ends at one, so the microseconds that Redis takes decide nothing.
constexpr duration tick = 10ms;
constexpr duration rules_lease = 1005ms;
constexpr std::array<duration, 4> record_lifetimes{forever, 55ms, 205ms, 1005ms};

struct rules_call {
  std::size_t kind;
  std::size_t who;
  std::size_t variant;
  int ticks_before;
};

std::ostream& operator<<(std::ostream& out, const rules_call& call) {
  return out << fmt::format("({}, {}, {}, {})", call.kind, call.who, call.variant, call.ticks_before);
}

std::vector<rules_call> drawn_calls(std::size_t kinds) {
  const auto below = [](std::size_t end) { return rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, end)); };
  return *rc::gen::container<std::vector<rules_call>>(
      rc::gen::construct<rules_call>(below(kinds), below(5), below(48), rc::gen::element(0, 0, 0, 1, 5, 11, 23)));
}

/// To the nearest five milliseconds.
std::string roughly(duration length) { return length == forever ? "forever" : std::to_string((length + 2250us) / 5ms); }

/// One store, and all that it has answered, with tokens by their order alone.
class transcript {
 public:
  explicit transcript(store where) : where_{std::move(where)} {}

  /// A waiter's first wake-up only says that its client has subscribed.
  awaitable<void> prepare() {
    for (const char* who : {"0", "1", "2", "3", "4"}) {
      watches_.push_back(
          where_.locks->watch({who}, [this, who](duration after) { woken_[who] += roughly(after) + " "; }));
    }
    for (const char* who : {"0", "1"}) {
      const lock_request request{"warm-up", {who}, rules_lease, true};
      co_await where_.locks->acquire(request, deadline::max());
    }
    co_await sleep_for(tick);
    woken_.clear();
  }

  awaitable<void> on_lock(rules_call call) {
    lock_request request{"k", {std::to_string(call.who)}, rules_lease, false, places_[call.who]};
    if (call.kind < 4) {
      request.wait = call.kind < 3;
      const lock_answer answer = (co_await where_.locks->acquire(request, deadline::max())).value();
      places_[call.who] = request.wait ? answer.place : 0;
      note(call, answer.token ? name_of(*answer.token) : "busy for " + roughly(answer.retry_after));
    } else if (call.kind < 7) {
      places_[call.who] = 0;
      note(call, (co_await where_.locks->release(request, deadline::max())).value());
    } else if (call.kind == 7) {
      note(call, (co_await where_.locks->renew(request, deadline::max())).value());
    } else if (call.kind == 8) {
      const std::optional<lock_holder> seen = (co_await where_.locks->inspect(request.key, deadline::max())).value();
      note(call, seen ? fmt::format("{} {} {}", seen->owner.text, name_of(seen->token), roughly(seen->time_left)) : "");
    } else {
      const duration period = call.variant < 24 ? 305ms : 115ms;
      const throttle_request asked{"k", request.owner, static_cast<std::uint32_t>(1 + (call.variant % 3)), period};
      note(call, roughly((co_await where_.locks->throttle(asked, deadline::max())).value()));
    }
  }

  awaitable<void> on_record(rules_call call) {
    const duration lifetime = record_lifetimes.at(call.variant % 4);
    const revision fresh{1 + call.who};
    std::vector<record_query> query(1);
    query[0] = {"k", static_cast<read_mode>(call.kind % 3), fresh, lifetime};
    if (call.kind < 3) {
      if (call.variant >= 32) query[0].keep_for = record_lifetimes.at(call.variant / 4 % 4);
      const std::optional<record> found = (co_await where_.records->read(query, deadline::max())).value().at(0);
      note(call, found ? fmt::format("{:?} {} {}", found->value, found->written.value, roughly(found->time_left)) : "");
    } else if (call.kind < 7) {
      const record_write change{"k", call.variant < 8 ? "" : "value", fresh, {1 + (call.variant % 5)}, lifetime};
      note(call, (co_await where_.records->write(change, deadline::max())).value());
    } else {
      note(call, (co_await where_.records->erase(query[0].key, deadline::max())).value());
    }
  }

  void note_wake_ups() {
    for (const auto& [who, delays] : std::exchange(woken_, {}))
      lines.push_back(fmt::format("{} was woken after {}", who, delays));
  }

  [[nodiscard]] bool waits(std::size_t who) const { return places_.at(who) != 0; }

  std::vector<std::string> lines;

 private:
  template <class Answer>
  void note(const rules_call& call, const Answer& answer) {
    lines.push_back(fmt::format("call {} of {}: {}", call.kind, call.who, answer));
  }

  std::string name_of(fencing_token token) {
    const bool fell = !tokens_.empty() && token < *tokens_.rbegin();
    tokens_.insert(token);
    return fell ? "a lower token" : fmt::format("token {}", tokens_.size());
  }

  store where_;
  std::array<std::uint64_t, 5> places_{};
  std::set<fencing_token> tokens_;
  std::map<std::string, std::string> woken_;
  std::vector<std::shared_ptr<void>> watches_;
};

awaitable<void> play_calls(transcript& one, std::vector<rules_call> calls, bool on_locks) {
  co_await one.prepare();
  deadline next = std::chrono::steady_clock::now();
  int ticks_since_asked = 0;
  for (const rules_call& call : calls) {
    next += call.ticks_before * tick;
    co_await sleep_for(next - std::chrono::steady_clock::now());
    if (!on_locks) {
      co_await one.on_record(call);
      continue;
    }
    // The two tell a dead waiter in different ways, by its silence and by its connection. These ones live.
    ticks_since_asked += call.ticks_before;
    if (ticks_since_asked >= 33) {
      ticks_since_asked = 0;
      for (std::size_t who = 0; who < 5; ++who) {
        if (one.waits(who)) co_await one.on_lock({0, who, 0, 0});
      }
    }
    co_await one.on_lock(call);
    co_await sleep_for(1us);
    one.note_wake_ups();
  }
}

void require_same_answers(const std::vector<rules_call>& calls, bool on_locks) {
  sim::world world{{.latency = 100ns, .jitter = 0ns}};
  const sim::redis_server redis{world};
  std::map<std::string, std::vector<std::string>> answers;
  for (const std::string& url : {redis.url(), std::string{"memory://"}}) {
    world.add_node("client-of-" + url.substr(0, 5), [&, url]() -> awaitable<void> {
      transcript one{store::open(co_await boost::asio::this_coro::executor, url)};
      co_await play_calls(one, calls, on_locks);
      answers[url] = one.lines;
    });
  }
  world.run_for(1h);
  RC_ASSERT(answers.size() == 2U);
  RC_ASSERT(answers[redis.url()] == answers["memory://"]);
}

}  // namespace

TEST_CASE("the Lua and the C++ rules give a lock's callers the same answers and wake-ups") {
  CHECK(rc::check([] { require_same_answers(drawn_calls(10), true); }));
}

TEST_CASE("the Lua and the C++ rules give a record's callers the same answers") {
  CHECK(rc::check([] { require_same_answers(drawn_calls(8), false); }));
}
