#include <algorithm>
#include <fencepost/properties/generate.hpp>
#include <fencepost/sim/random_faults.hpp>

#include "scenario/built_in.hpp"

namespace fencepost::properties {
namespace {

/// What one run's steps are drawn from.
class step_space {
 public:
  step_space(const workload& kind, const shape& form, sim::random source, bool swarm)
      : actions_{internal::actions_of(kind)}, form_{&form} {
    for (std::size_t index = 0; index < actions_.size(); ++index) {
      if (!swarm || !source.one_in(3)) weighted_.insert(weighted_.end(), actions_[index].weight, index);
    }
    if (weighted_.empty()) weighted_.push_back(0);
    if (!swarm) return;
    keys_ = source.one_in(2) ? 1 : keys_;
    background_odds_ = source.pick(std::array<std::uint64_t, 4>{0, 0, 6, 2});
    patience_odds_ = source.pick(std::array<std::uint64_t, 4>{0, 0, 8, 3});
  }

  [[nodiscard]] step draw(sim::random source) const {
    const action& kind = actions_[source.pick(weighted_)];
    step made{.action = kind.name};
    if (kind.keyed) made.key = form_->keys.at(source.below(keys_));
    if (kind.timed) made.length = sim::random_length(source, form_->longest, form_->edges);
    made.number = source.between(0, kind.numbers - 1);
    if (kind.name == "wait") return made;
    // A lone client has nobody else to race with.
    const std::uint64_t odds = form_->one_client ? 2 : background_odds_;
    made.background = odds != 0 && source.one_in(odds);
    if (patience_odds_ != 0 && source.one_in(patience_odds_)) {
      made.patience = sim::random_length(source, form_->longest, {});
    }
    return made;
  }

 private:
  std::vector<action> actions_;
  const shape* form_;
  std::vector<std::size_t> weighted_;
  std::size_t keys_ = form_->keys.size();
  std::uint64_t background_odds_ = 6;
  std::uint64_t patience_odds_ = 8;
};

/// Roughly when each step starts, and last when the steps end.
std::vector<duration> expected_starts(const client& each) {
  std::vector<duration> starts{duration{}};
  for (const step& next : each.steps) starts.push_back(starts.back() + (next.background ? duration{} : next.length));
  return starts;
}

std::vector<sim::fault> draw_faults(const scenario& script, const shape& form, sim::random source,
                                    search_techniques techniques) {
  sim::fault_space space{.servers = form.servers,
                         .redis = form.redis,
                         .count = source.pick(std::array<std::size_t, 8>{0, 1, 1, 2, 3, 4, 6, 10}),
                         .horizon = std::chrono::milliseconds{100},
                         .longest = form.longest,
                         .edges = form.edges,
                         .max_ppm = form.max_ppm,
                         .aim = techniques.aim};
  for (const client& each : script.clients) {
    space.clients.push_back(each.name);
    space.horizon = std::max(space.horizon, expected_starts(each).back());
  }
  for (std::int64_t left = techniques.swarm ? source.between(1, 6) : 0; left > 0; --left) {
    space.kinds.push_back(source.pick(sim::all_fault_kinds()));
  }
  // Any timeout or lease can be upset by these, while each of the others needs a particular kind of code.
  constexpr std::array stalls{sim::fault_kind::pause, sim::fault_kind::delay, sim::fault_kind::partition};
  if (techniques.swarm && source.one_in(2)) {
    space.kinds.insert(space.kinds.end(), space.kinds.size(), source.pick(stalls));
  }
  std::vector<sim::fault> faults = sim::random_faults(source.split("each"), space);
  if (!form.extra_faults.empty() && source.split("extra").one_in(8)) {
    space.kinds = form.extra_faults;
    space.count = 3;
    std::ranges::move(sim::random_faults(source.split("each extra"), space), std::back_inserter(faults));
  }
  for (sim::fault& each : faults) {
    if (!techniques.aim || source.one_in(2)) continue;
    const auto victim = std::ranges::find(script.clients, each.node, &client::name);
    const std::vector<duration> starts =
        expected_starts(victim != script.clients.end() ? *victim : source.pick(script.clients));
    each.at = source.pick(starts);
  }
  std::ranges::stable_sort(faults, {}, &sim::fault::at);
  return faults;
}

std::string client_name(std::size_t index) {
  const std::string letter(1, static_cast<char>('a' + (index % 26)));
  return index < 26 ? letter : letter + std::to_string(index / 26);
}

}  // namespace

scenario generate(const workload& kind, std::uint64_t seed, search_techniques techniques) {
  const sim::random root{sim::mix(seed, kind.name)};
  if (root.split("unbiased").one_in(8)) techniques = {.swarm = false, .edges = false, .aim = false};
  scenario made{.workload = kind.name, .seed = seed};
  for (const option& each : internal::options_of(kind)) {
    made.options.values[each.name] = root.split(each.name).pick(each.choices);
  }
  shape form = kind.shape_of(made.options);
  if (!techniques.edges) form.edges.clear();

  const step_space space{kind, form, root.split("swarm"), techniques.swarm};
  sim::random source = root.split("steps");
  made.clients.resize(form.one_client ? 1 : 1 + source.below(form.most_clients));
  const std::uint64_t most_steps = source.pick(std::array<std::uint64_t, 3>{4, 8, 16}) * (form.one_client ? 2 : 1);
  for (std::size_t index = 0; index < made.clients.size(); ++index) {
    client& each = made.clients[index];
    each.name = client_name(index);
    each.steps.resize(1 + source.below(most_steps));
    for (step& next : each.steps) next = space.draw(sim::random{source.next()});
  }
  made.faults = draw_faults(made, form, root.split("faults"), techniques);
  return made;
}

}  // namespace fencepost::properties
