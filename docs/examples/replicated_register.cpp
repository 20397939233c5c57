// Tests the register of register_server.hpp, as it is and with each of three mistakes:
//
//     example_replicated_register check
//     example_replicated_register check --plant stale-read

#include <fencepost/properties.hpp>
#include <fencepost/sim.hpp>

#include "register_server.hpp"

namespace fp = fencepost::properties;
using fencepost::model::outcome;
using namespace std::chrono_literals;

/// Asks each server in turn. A write that got no answer may yet take effect, so it is not sent again.
std::pair<outcome, std::int64_t> ask(std::size_t first, const message& request) {
  for (std::size_t tried = 0; tried < server_names.size(); ++tried) {
    const udp_port port{false};
    sockaddr server = udp_port::address_of((first + tried) % server_names.size());
    port.send(server, request);
    const std::optional<message> answer = port.receive(200ms, server);
    if (answer && answer->kind == message::done) return {outcome::ok, answer->state.value};
    if (!answer && request.kind == message::write) return {outcome::unknown, 0};
  }
  return {outcome::failed, 0};
}

class register_client final : public fp::blocking_actor {
 public:
  register_client(fp::stage& run, std::int64_t& writes) : run_{&run}, writes_{&writes} {}

  void perform(const fp::step& next) override {
    const auto first = static_cast<std::size_t>(next.number);
    next.action == "read" ? void(read(first)) : write(first);
  }

  bool progress() override { return read(0); }

 private:
  bool read(std::size_t first) {
    fp::call reading = run_->begin({.action = "read"});
    const auto [how, value] = ask(first, {message::read});
    reading.end(how, how != outcome::ok ? "" : value == 0 ? "nil" : std::to_string(value));
    return how == outcome::ok;
  }

  void write(std::size_t first) {
    const std::int64_t value = ++*writes_;
    fp::call writing = run_->begin({.action = "write", .arguments = {std::to_string(value)}});
    const outcome how = ask(first, {.kind = message::write, .state = {.value = value}}).first;
    writing.end(how);
    run_->reach("a write was in doubt", how == outcome::unknown);
  }

  fp::stage* run_;
  std::int64_t* writes_;
};

void set_up(fp::stage& run) {
  const std::string& plant = run.script().plant;
  const mistakes made{plant == "stale-read", plant == "late-flush", plant == "early-rename"};
  for (std::size_t number = 0; number < server_names.size(); ++number) {
    run.world().add_process(server_names.at(number), [&run, number, made] {
      const auto on_elected = [&run] {
        run.take_role("leader");
        run.note({.action = "elected"});
      };
      register_server{number, fencepost::sim::this_node::disk(), made, on_elected}.serve();
    });
  }
  run.on_blocking_start(
      [&run, &writes = run.keep<std::int64_t>(0)] { return std::make_unique<register_client>(run, writes); });
  run.check_linearizable("linearizable", fencepost::model::cas_register());
}

fp::shape shape_of(const fp::settings& /*options*/) {
  return {.servers = {"n1", "n2", "n3"},
          .longest = 3s,
          .recovery = 10s,
          .settling = 0s,
          .roles = {"leader"},
          .disks = {"n1", "n2", "n3"},
          .warm_up = 700ms};
}

int main(int argc, char** argv) {
  fp::suite all{.workloads = {{.name = "register",
                               .actions = {{.name = "read", .numbers = 3}, {.name = "write", .numbers = 3}},
                               .properties = {"linearizable"},
                               .probes = {"a write was in doubt"},
                               .shape_of = shape_of,
                               .set_up = set_up}}};
  for (const char* name : {"stale-read", "late-flush", "early-rename"}) {
    all.planted.push_back({name, "register", [](fp::parts& /*unused*/) {}});
  }
  return fp::run_command_line(all, argc, argv);
}
