#include "servers/redis/deployment.hpp"

#include "kernel/kernel.hpp"

namespace fencepost::sim {
namespace detail {

redis::instance& redis_deployment::member::awake() {
  machine* const timekeeper = follows != nullptr && follows->host != nullptr ? follows->host : host;
  server.wall_clock = timekeeper->read(clock_kind::wall);
  return server;
}

redis_deployment::redis_deployment(world& home, kernel& core, std::string server_name, redis_options chosen)
    : name{std::move(server_name)}, options{std::move(chosen)}, world_{&home}, kernel_{&core} {
  launch(primary(), name);
}

void redis_deployment::launch(member& added, const std::string& node_name) {
  added.server.user = options.user;
  added.server.password = options.password;
  added.server.maxmemory_policy = options.maxmemory_policy;
  world_->add_node(node_name, [this, &added] {
    added.host = current_machine;
    added.server.scripts.clear();
    // A server is taken to have been up for a day when it first appears.
    const duration uptime = added.host->starts() == 1 ? std::chrono::days{1} : duration::zero();
    added.server.started = added.awake().wall_clock - uptime;
    return serve_redis(*this, added);
  });
}

void redis_deployment::begin(fault_record& record) {
  redis::instance& server = primary().awake();
  const random rng{mix(primary().host->identity, record.injected.at)};
  record.fired = true;
  switch (record.injected.kind) {
    case fault_kind::wipe: server.data->clear(); break;
    case fault_kind::lose_scripts: record.fired = !std::exchange(server.scripts, {}).empty(); break;
    case fault_kind::evict: record.fired = evict(rng); break;
    case fault_kind::corrupt: record.fired = corrupt(rng); break;
    case fault_kind::failover: replicated_[&record] = std::make_shared<redis::dataset>(*server.data); break;
    case fault_kind::loading: ++*(raised_[&record] = &server.loading); break;
    case fault_kind::out_of_memory: ++*(raised_[&record] = &server.out_of_memory); break;
    default: break;
  }
}

void redis_deployment::end(fault_record& record) {
  if (const auto raised = raised_.extract(&record)) --*raised.mapped();
  if (auto lagging = replicated_.extract(&record)) promote(std::move(lagging.mapped()));
}

void redis_deployment::promote(std::shared_ptr<redis::dataset> replicated) {
  primary().server.read_only = true;
  primary().follows = &members_.at(1 - primary_);
  primary_ = 1 - primary_;
  primary().follows = nullptr;
  if (primary().host == nullptr) launch(primary(), name + "-replica");
  primary().server.read_only = false;
  // The old primary follows the new one from here on.
  members_[0].server.data = replicated;
  members_[1].server.data = std::move(replicated);
  kernel_->net.set_name(name, *primary().host);
}

bool redis_deployment::evict(random rng) {
  bool evicted = false;
  for (const auto& [number, unused] : *primary().server.data) {
    redis::keyspace& keys = primary().server.database(number);
    std::vector<std::string> doomed;
    for (const auto& [key, stored] : keys.live()) {
      if (rng.one_in(2)) doomed.push_back(key);
    }
    if (doomed.empty() && !keys.live().empty()) doomed.push_back(rng.pick(keys.live()).first);
    for (const std::string& key : doomed) evicted |= keys.erase(key);
  }
  return evicted;
}

bool redis_deployment::corrupt(random rng) {
  std::vector<std::string*> values;
  for (const auto& [number, unused] : *primary().server.data) {
    for (auto& [key, stored] : primary().server.database(number).live()) {
      if (auto* text = std::get_if<std::string>(&stored.value); text != nullptr && !text->empty())
        values.push_back(text);
    }
  }
  if (values.empty()) return false;
  std::string& victim = *rng.pick(values);
  const std::size_t place = rng.below(victim.size());
  if (rng.one_in(2)) {
    victim.resize(place);
  } else {
    victim[place] = static_cast<char>(victim[place] + rng.between(1, 255));
  }
  return true;
}

}  // namespace detail

redis_server::redis_server(world& home, std::string name, redis_options options)
    : deployment_{
          std::make_shared<detail::redis_deployment>(home, *home.kernel_, std::move(name), std::move(options))} {
  home.kernel_->faults.add_handler(deployment_->name, deployment_);
}

std::string redis_server::url() const {
  return "redis://" + deployment_->name + ":" + std::to_string(deployment_->options.port);
}

node& redis_server::primary() const { return *deployment_->primary().host->handle; }

redis_reply redis_server::execute(const std::vector<std::string>& command) const {
  if (command.empty()) throw std::invalid_argument{"a Redis command needs a name"};
  auto& primary = deployment_->primary();
  redis_reply pushed;
  detail::redis::client caller{.push = [&](const redis_reply& value) { pushed = value; }, .authenticated = true};
  std::optional<redis_reply> answer;
  {
    const detail::inside here{primary.host};  // PUBLISH writes to the node's sockets.
    answer = detail::redis::execute(primary.awake(), caller, command);
    if (primary.host->alive()) primary.host->descriptors_changed();
  }
  for (const std::string& channel : std::set{caller.channels}) primary.server.unsubscribe(caller, channel);
  return answer.value_or(pushed);
}

std::uint64_t redis_server::commands() const { return deployment_->commands; }

std::size_t redis_server::connections() const { return deployment_->primary().connections; }

std::uint64_t redis_server::connections_made() const { return deployment_->connections_made; }

std::vector<std::string> redis_server::supported_commands() { return detail::redis::command_names(); }

}  // namespace fencepost::sim
