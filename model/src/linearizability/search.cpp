#include "linearizability/search.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include "history/invariant.hpp"

namespace fencepost::model::detail {

search::search(schedule calls, const specification& rules)
    : calls_{std::move(calls)},
      words_{(calls_.open().size() + 63) / 64},
      buckets_(64, none),
      in_effect_(calls_.entries.size()),
      done_(words_) {
  std::vector<const call*> all;
  all.reserve(calls_.entries.size());
  for (const schedule::entry& each : calls_.entries) all.push_back(each.what);
  states_ = rules.new_space(all);
  node root{0, 0, 0, none, none, none};
  settle(root, nullptr);
  remember(root);
}

// A vector that grows holds its old and its new memory at once.
std::size_t search::bytes() const {
  const auto room = [](const auto& all) { return all.size() * sizeof(all[0]) * 2; };
  return states_->bytes + room(nodes_) + room(done_bits_) + room(buckets_) + room(stack_) + room(doubts_) +
         (put_off_.size() * 16);
}

std::optional<std::uint32_t> search::step(std::uint32_t state, std::uint32_t call) {
  ++steps_;
  return states_->step(state, *calls_.entries[call].what);
}

void search::enter(std::uint32_t index) {
  calls_.move_to(nodes_[index].passed);
  std::copy_n(done_bits_.begin() + static_cast<std::ptrdiff_t>(index * words_), words_, done_.begin());
}

void search::use_doubts(std::uint32_t wanted) {
  std::uint32_t shared = wanted;
  while (!doubts_[shared].current) shared = doubts_[shared].before;
  for (const auto& [from, on] : {std::pair{current_doubts_, false}, std::pair{wanted, true}}) {
    for (std::uint32_t set = from; set != shared; set = doubts_[set].before) {
      in_effect_[doubts_[set].call] = doubts_[set].current = on;
    }
  }
  current_doubts_ = wanted;
}

// A read that fits can lose nothing by coming now, so it is no choice.
void search::settle(node& next, std::vector<std::size_t>* order) {
  const auto try_read = [&](std::uint32_t call) {
    const schedule::entry& each = calls_.entries[call];
    if (!each.reads_only || is_done(each.slot) || !step(next.state, call)) return;
    flip(each.slot);
    if (order != nullptr) order->push_back(each.place);
  };
  calls_.move_to(next.passed);
  for (const std::uint32_t call : calls_.open()) {
    if (call != none) try_read(call);
  }
  while (next.passed < calls_.returns() && is_done(calls_.entries[next.passed].slot)) {
    flip(calls_.entries[next.passed].slot);
    calls_.move_to(++next.passed);
    for (const std::uint32_t call : calls_.just_started()) try_read(call);
  }
}

std::size_t search::bucket_of(const node& each, const std::uint64_t* done) const {
  constexpr std::uint64_t odd = 0x9e3779b97f4a7c15U;
  std::uint64_t hash = ((std::uint64_t{each.passed} << 32U) | each.state) * odd;
  for (std::size_t word = 0; word < words_; ++word) hash = (std::rotl(hash, 29) ^ done[word]) * odd;
  return (((hash >> 32U) ^ hash) * odd >> 32U) & (buckets_.size() - 1);
}

void search::rehash() {
  buckets_.assign(buckets_.size() * 4, none);
  for (std::uint32_t index = 0; index < nodes_.size(); ++index) {
    std::uint32_t& first = buckets_[bucket_of(nodes_[index], done_bits_.data() + (index * words_))];
    nodes_[index].in_bucket = std::exchange(first, index);
  }
}

bool search::needs_no_more_doubts(std::uint32_t set, std::uint32_t extra) const {
  for (; !doubts_[set].current; set = doubts_[set].before) {
    if (!in_effect_[doubts_[set].call] && doubts_[set].call != extra) return false;
  }
  return true;
}

// A node that got to the same place with only some of the same doubtful calls can do all that this one can.
bool search::remember(node next) {
  const bool doubtful = next.taken != none && next.taken >= calls_.returns();
  std::uint32_t& first = buckets_[bucket_of(next, done_.data())];
  for (std::uint32_t index = first; index != none; index = nodes_[index].in_bucket, ++steps_) {
    const node& seen = nodes_[index];
    if (seen.passed == next.passed && seen.state == next.state &&
        std::equal(done_.begin(), done_.end(), done_bits_.data() + (index * words_)) &&
        needs_no_more_doubts(seen.doubts, doubtful ? next.taken : none)) {
      return false;
    }
  }
  if (doubtful) {
    doubts_.push_back({next.doubts, next.taken});
    next.doubts = static_cast<std::uint32_t>(doubts_.size() - 1);
  }
  const auto index = static_cast<std::uint32_t>(nodes_.size());
  next.in_bucket = std::exchange(first, index);
  invariant(done_bits_.size() == index * words_, "each node of the search has its bits");
  invariant(next.parent == none || nodes_[next.parent].passed <= next.passed, "an order only grows");
  nodes_.push_back(next);
  done_bits_.insert(done_bits_.end(), done_.begin(), done_.end());
  stack_.push_back({index, 0});
  if (next.passed > furthest_) {
    furthest_ = next.passed;
    doubts_due_ = steps_ + calls_.doubtful.size();
  }
  if (nodes_.size() > buckets_.size()) rehash();
  return true;
}

bool search::take(std::uint32_t from, std::uint32_t call) {
  node next = nodes_[from];
  const bool doubtful = call >= calls_.returns();
  const std::optional<std::uint32_t> state = step(next.state, call);
  if (!state || (doubtful && *state == next.state)) return false;
  enter(from);
  invariant(doubtful ? !in_effect_[call] : !is_done(calls_.entries[call].slot), "a call takes effect once");
  if (!doubtful) flip(calls_.entries[call].slot);
  next = {next.passed, *state, next.doubts, from, call, none};
  settle(next, nullptr);
  return remember(next);
}

// All are remembered before any is followed, so that a way that takes two of them where one would do is cut at once.
// Of calls that are alike, the earliest that is left can stand for the rest.
void search::take_doubts() {
  const std::uint32_t from = ~put_off_.top().second;
  put_off_.pop();
  use_doubts(nodes_[from].doubts);
  const moment until = calls_.entries[nodes_[from].passed].what->end;
  const auto before = static_cast<std::ptrdiff_t>(stack_.size());
  for (const std::vector<std::uint32_t>& alike : calls_.doubtful) {
    if (until < calls_.entries[alike.front()].what->start) break;
    const auto left = std::ranges::partition_point(alike, [&](std::uint32_t call) { return in_effect_[call]; });
    ++steps_;
    if (left != alike.end() && calls_.entries[*left].what->start <= until) take(from, *left);
  }
  std::stable_sort(stack_.begin() + before, stack_.end(), [&](const frame& one, const frame& other) {
    return nodes_[one.node].passed < nodes_[other.node].passed;
  });
  doubts_due_ = steps_ + calls_.doubtful.size();
}

// Most dead ends come of a wrong choice just before, so doubtful calls are tried only once going back has cost as much
// as trying them all would.
void search::advance() {
  const bool stuck = stack_.empty() || (steps_ > doubts_due_ && !put_off_.empty() &&
                                        put_off_.top().first >= nodes_[stack_.back().node].passed);
  if (stuck) return take_doubts();
  const std::size_t top = stack_.size() - 1;
  const std::uint32_t from = stack_[top].node;
  enter(from);
  use_doubts(nodes_[from].doubts);
  choices_.clear();
  for (const std::uint32_t call : calls_.open()) {
    if (call == none || calls_.entries[call].reads_only || is_done(calls_.entries[call].slot)) continue;
    choices_.push_back(call);
  }
  steps_ += 1 + (calls_.open().size() / 8);
  std::ranges::sort(choices_, {},
                    [&](std::uint32_t call) { return std::pair{calls_.entries[call].what->start, call}; });
  while (stack_[top].tried < choices_.size()) {
    if (take(from, choices_[stack_[top].tried++])) return;
  }
  stack_.pop_back();
  if (!calls_.doubtful.empty()) put_off_.emplace(nodes_[from].passed, ~from);
}

linearizable search::run(std::uint64_t steps) {
  for (const std::uint64_t limit = steps_ + steps; furthest_ < calls_.returns(); advance()) {
    if (stack_.empty() && put_off_.empty()) return linearizable::no;
    if (steps_ >= limit) return linearizable::unknown;
  }
  return linearizable::yes;
}

std::vector<std::uint32_t> search::way_to(std::uint32_t index) const {
  std::vector<std::uint32_t> way;
  for (; index != none; index = nodes_[index].parent) way.push_back(index);
  std::ranges::reverse(way);
  return way;
}

linearization search::rejection(const specification& rules) {
  linearization found{.verdict = linearizable::no, .stuck = calls_.entries[furthest_].place};
  std::map<std::uint32_t, std::uint32_t> states;
  std::pair<int, std::uint32_t> best{-1, 0};
  for (std::uint32_t index = 0; index < nodes_.size(); ++index) {
    if (nodes_[index].passed != furthest_) continue;
    if (states.size() < 20) states.emplace(nodes_[index].state, index);
    int ordered = 0;
    for (std::size_t word = 0; word < words_; ++word) ordered += std::popcount(done_bits_[(index * words_) + word]);
    if (ordered > best.first) best = {ordered, index};
  }
  invariant(best.first >= 0, "some order got as far as the call that is stuck");
  // A state that stands for many is shown as one of those.
  for (const auto& [merged, last] : states) {
    const std::unique_ptr<state_space> plain = rules.new_space({});
    std::uint32_t state = 0;
    for (const std::uint32_t index : way_to(last)) {
      if (index != 0) state = plain->step(state, *calls_.entries[nodes_[index].taken].what).value_or(state);
    }
    found.states.push_back(plain->describe(state));
  }

  // The reads along the way were not kept, so the way is walked again.
  std::ranges::fill(done_, 0);
  for (node at{}; const std::uint32_t index : way_to(best.second)) {
    const node& next = nodes_[index];
    if (next.taken != none) found.longest_order.push_back(calls_.entries[next.taken].place);
    if (next.taken < calls_.returns()) flip(calls_.entries[next.taken].slot);
    at.state = next.state;
    settle(at, &found.longest_order);
  }
  return found;
}

}  // namespace fencepost::model::detail
