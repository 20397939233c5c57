// What a `record_store` of ours must do, call by call.
#include "drills/scripts.hpp"

namespace fencepost::properties::internal {
namespace {

/// Reads an absent record as one of revision 0.
class record_rig {
 public:
  record_rig(drill& d, std::shared_ptr<record_store> records) : d_{&d}, records_{std::move(records)} {}

  /// On the run's own store.
  /// Files hold nothing but a cache.
  explicit record_rig(drill& d) : record_rig{d, d.shared.records ? d.shared.records : d.shared.cache} {}

  awaitable<record> read(std::string key, read_mode mode, std::uint64_t fresh = 0, duration lifetime = 1min,
                         duration keep_for = {}) {
    std::vector<record_query> query(1);
    query[0] = {std::move(key), mode, {fresh}, lifetime, keep_for, shared};
    const std::vector<record> found = co_await read(std::move(query));
    co_return found.at(0);
  }

  awaitable<std::vector<record>> read(std::vector<record_query> queries) {
    const auto answer = co_await records_->read(queries, deadline_after(5s));
    std::vector<record> found;
    for (const auto& each : d_->value(answer)) found.push_back(each.value_or(record{}));
    co_return found;
  }

  awaitable<bool> write(std::string key, std::string value, std::uint64_t expected, std::uint64_t fresh,
                        duration lifetime = 1min) {
    const record_write change{std::move(key), std::move(value), {fresh}, {expected}, lifetime};
    co_return d_->value(co_await records_->write(change, deadline_after(5s)));
  }

  awaitable<bool> erase(std::string key) { co_return d_->value(co_await records_->erase(key, deadline_after(5s))); }

  awaitable<void> put(std::string key, std::string value) {
    co_await read(key, read_mode::reset, 1);
    d_->require(co_await write(std::move(key), std::move(value), 1, 2), "a write over the expected revision is made");
  }

  /// Which of these keys, each one letter, have a record.
  awaitable<std::string> present(std::string keys) {
    std::string found;
    for (const char key : keys) {
      const record seen = co_await read(std::string(1, key), read_mode::peek);
      if (seen.written.value != 0) found += key;
    }
    co_return found;
  }

  bool shared = false;

 private:
  drill* d_;
  std::shared_ptr<record_store> records_;
};

/// Whether a record has what is left of `length`, if that began between `from` and now.
bool has_left(const drill& d, const record& found, duration length, duration from) {
  const duration slack = 1ms + (length / 100) + (d.where->facts.clock_margin / 3);
  return found.time_left <= length + slack && found.time_left >= length - (d.now() - from) - slack;
}

}  // namespace

awaitable<void> record_revisions(drill& d) {
  using enum read_mode;
  record_rig store{d};
  const std::string key = d.new_key();
  const std::string other = key + "+";
  constexpr std::uint64_t largest = UINT64_MAX;
  // Now and then it is more than a connection holds at once.
  std::string value(d.rng.one_in(8) ? 300'000 : d.rng.below(4) + 1, '\xfe');
  value.front() = '\0';
  if (d.where->cosmos) value.resize(std::min<std::size_t>(value.size(), 20'000));

  d.require((co_await store.read(key, peek, 9)).written.value == 0, "a new record is absent");
  d.require(!co_await store.write(key, value, 0, 9), "a write makes no record");
  d.require(!co_await store.erase(key), "an absent record is not erased");
  d.require((co_await store.read(key, claim, 1)).written.value == 1, "a claim makes an empty record");
  d.require((co_await store.read(key, claim, 9)).written.value == 1, "a second claim finds the first");
  d.require(!co_await store.write(key, value, 8, 9), "a write over another revision is not made");
  d.require(co_await store.write(key, value, 1, largest), "a write over the expected revision is made");
  d.require(co_await store.write(key, "again", 1, largest), "a repeated write says that it was made");
  d.require(!co_await store.write(key, "late", 1, 9), "a late write is not made");

  std::vector<record_query> three(3);
  three[0] = {.key = other, .mode = claim, .fresh = {3}};
  three[1] = {.key = key, .mode = claim, .fresh = {9}};
  three[2] = {.key = other + "+"};
  const std::vector<record> found = co_await store.read(std::move(three));
  d.require(found.size() == 3 && found[0].written.value == 3 && found[0].value.empty() &&
                found[0].time_left == forever && found[1].written.value == largest && found[1].value == value &&
                found[2].written.value == 0,
            "each query of a read has its own answer");
  const record cleared = co_await store.read(key, reset, 4);
  d.require(cleared.written.value == 4 && cleared.value.empty(), "a reset leaves an empty record");
  d.require(co_await store.erase(key), "a record is erased");
  d.require(!co_await store.write(key, value, 4, 9), "an erased record stays so");
  d.require(co_await store.erase(other), "a claim is erased");
}

awaitable<void> record_lifetimes(drill& d) {
  using enum read_mode;
  record_rig store{d};
  const std::string key = d.new_key();
  constexpr duration life = 6s;
  duration from = d.now();
  d.require(has_left(d, co_await store.read(key, claim, 1, life), life, from), "a claim has its lifetime");
  co_await sleep_for(life / 4);
  const record early = co_await store.read(key, claim, 9, life, 1h);
  if (d.now() - from > (life / 2) - 100ms - (d.where->facts.clock_margin / 3)) co_return;
  d.require(has_left(d, early, life * 3 / 4, from + (life / 4)),
            "a claim with more than half its time left is given no more");
  co_await sleep_for(life / 2);
  const record peeked = co_await store.read(key, peek, 9, life);
  d.require(peeked.time_left < life / 2, "a peek gives a claim no more time");
  from = d.now();
  const record late = co_await store.read(key, claim, 9, life);
  if (late.written.value == 9) co_return;  // It was too slow, and the claim had ended.
  d.require(has_left(d, late, life, from), "a claim with less than half its time left is given the whole again");
  d.require(has_left(d, co_await store.read(key, peek), life, from), "the store keeps it for that long");

  d.require(co_await store.write(key, "value", 1, 2, forever), "a write over the expected revision is made");
  d.require((co_await store.read(key, claim, 9, life)).time_left == forever, "a value can last for ever");
  from = d.now();
  d.require(co_await store.write(key, "value", 2, 3, 2s), "a write over the expected revision is made");
  d.require(has_left(d, co_await store.read(key, claim, 9, 1h), 2s, from), "a claim gives a value no more time");
  from = d.now();
  d.require(has_left(d, co_await store.read(key, claim, 9, 1h, 3s), 3s, from), "a read can give a value a new time");
  d.require(has_left(d, co_await store.read(key, peek), 3s, from), "the store keeps it for that long");
  co_await sleep_for(3100ms + (d.where->facts.clock_margin / 3));
  d.require((co_await store.read(key, peek)).written.value == 0, "a record whose time has passed is absent");
  d.require(!co_await store.write(key, "value", 3, 4), "it cannot be written over");
  d.require(!co_await store.erase(key), "there is nothing to erase");
  co_await store.read(key, claim, 5, forever);
  d.require((co_await store.read(key, claim, 9, life)).time_left == forever, "a claim can last for ever");
  co_await store.erase(key);
}

awaitable<void> memory_eviction(drill& d) {
  for (const eviction policy : {eviction::lru, eviction::fifo, eviction::random}) {
    const store_options three{.memory = {.entries = 3, .policy = policy}};
    record_rig store{d, d.in_memory(three).cache};
    store.shared = true;
    for (const char* key : {"w", "x", "y", "z"}) co_await store.read(key, read_mode::claim, 1);
    store.shared = false;
    for (const char* key : {"a", "b", "c"}) co_await store.put(key, "value");
    co_await store.read("a", read_mode::claim);
    co_await store.read("b", read_mode::peek);
    co_await store.put("d", "value");
    const std::string left = co_await store.present("abcd");
    d.require(policy == eviction::random ? left.size() == 3 : left == (policy == eviction::lru ? "acd" : "bcd"),
              "a full store evicts by its policy, and a peek is no use");
    // At random, the odds that the oldest goes 200 times in a row are below 1 in 10 to the 90th.
    bool in_order = policy == eviction::random;
    for (int key = 0; key < 200 && in_order; ++key) {
      co_await store.put(std::to_string(key), "value");
      const record oldest = co_await store.read(std::to_string(key - 3), read_mode::peek);
      in_order = oldest.written.value == 0;
    }
    d.require(!in_order, "eviction at random does not always take the oldest");
    store.shared = true;
    d.require(co_await store.present("wxyz") == "wxyz", "records that many depend on are not evicted for those");
    d.require(co_await store.erase("w"), "they are erased like any other");
    d.require(co_await store.present("wx") == "x", "they are then gone");
  }

  const store_options small{.memory = {.bytes = 20}};
  record_rig store{d, d.in_memory(small).cache};
  for (const char* key : {"a", "b"}) co_await store.put(key, "123456789");
  d.require(co_await store.present("ab") == "ab", "keys and values may fill the bytes exactly");
  co_await store.put("c", "");
  d.require(co_await store.present("abc") == "bc", "a byte more evicts");
  co_await store.put("b", std::string(20, 'v'));
  d.require(co_await store.present("bc") == "c", "a value that could never fit removes only its predecessor");
  co_await store.put("d", std::string(19, 'v'));
  d.require(co_await store.present("cd") == "d", "one that just fits evicts all the rest");
}

}  // namespace fencepost::properties::internal
