#include "support.hpp"

namespace {

std::string lock_file(const std::string& rest) {
  return R"({"format": "fencepost-scenario", "version": 1, "workload": "lock", )" + rest + "}";
}

std::string repeated(const std::string& text, int count) {
  std::string all = text;
  while (--count > 0) all += "," + text;
  return all;
}

}  // namespace

TEST_CASE("every generated scenario, and each simpler one, survives a file and is fit to run") {
  const suite all = standard_suite();
  for (const workload& kind : all.workloads) {
    for (std::uint64_t seed = 0; seed < 20; ++seed) {
      const scenario script = generate(kind, seed);
      CHECK(scenario_from_json(to_json(script), all) == script);
    }
    for (const scenario& each : simpler(kind, generate(kind, 1))) CHECK_NOTHROW(all.checked(each));
  }
}

TEST_CASE("a file as people save it reads as a clean one") {
  const suite all = standard_suite();
  const scenario clean = scenario_from_json(
      lock_file(R"("options": {"lease": "1500ms", "store": "redis"}, "faults": [{"kind": "kill", "node": "a"}],
                   "clients": [{"name": "a", "steps": [{"action": "try", "key": "Orders"}]}])"),
      all);
  CHECK(clean ==
        scenario_from_json("\xef\xbb\xbf\r\n{\"Format\": \"Fencepost-Scenario\", \"VERSION\": 1, // by hand\r\n\r\n"
                           R"("Workload": "Lock", "Options": {"Lease": "1.5 S", "store": "Redis"},
                                       "Faults": [{"Kind": "KILL", "node": "a"}],
                                       "Clients": [{"name": "a", "steps": [{"Action": "Try", "key": "Orders"}]}]})",
                           all));
}

TEST_CASE("a bad scenario file is refused with its cause") {
  const std::string one_step = R"("clients": [{"name": "a", "steps": [)";
  const auto [text, cause] = GENERATE_COPY(table<std::string, std::string>({
      {"", "not JSON"},
      {"[]", "must be an object"},
      {std::string(1'000'000, '['), "nested more than 16"},
      {R"({"format": "fencepost-scenario", "version": 2, "new": 1})", "version 2, from a newer release"},
      {R"({"format": "fencepost-report", "version": 1})", "format must be \"fencepost-scenario\""},
      {lock_file(R"("cleints": [])"), "unknown key \"cleints\""},
      {lock_file(R"("clients": [], "seed": 1, "Seed": 2)"), "appears twice"},
      {lock_file(R"("clients": [], "seed": -1)"), "seed must be a whole number"},
      {lock_file(R"("clients": [], "options": {"leese": "1s"})"), "unknown option \"leese\""},
      {lock_file(R"("clients": [], "options": {"lease": 3})"), "options.lease must be a time with its unit"},
      {lock_file(R"("clients": [], "options": {"lease": "0s"})"), "\"lease\" must be a time from 1s"},
      {lock_file(R"("clients": [], "options": {"store": "etcd"})"), "one of: cosmos, documents, memory, redis"},
      {lock_file(R"("clients": [], "plant": "gremlin")"), "unknown planted bug \"gremlin\""},
      {lock_file(R"("clients": [], "faults": [{"kind": "flood", "node": "redis"}])"), "faults[0].kind: unknown fault"},
      {lock_file(R"("clients": [], "faults": [{"kind": "kill", "node": "z"}])"), "unknown node \"z\""},
      {lock_file(R"("clients": [], "faults": [{"kind": "wipe", "node": "resource"}])"), "needs a Redis"},
      {lock_file(R"("clients": [{"name": "redis"}])"), "two nodes are named"},
      {lock_file("\"clients\": [" + repeated(R"({"name": "a"})", 1001) + "]"), "1001 clients; the limit is 1000"},
      {lock_file(one_step + R"({"action": "try", "kee": "k"}]}])"), "clients[0].steps[0] has the unknown key \"kee\""},
      {lock_file(one_step + R"({"action": "try"}]}])"), "needs a key"},
      {lock_file(one_step + R"({"action": "wait", "length": "25h"}]}])"), "must be from 0s to 24h"},
      {lock_file(one_step + R"({"action": "wait", "length": "99999999999999999999h"}]}])"), "longer than a year"},
      {lock_file(one_step + repeated(R"({"action": "drop"})", 10'001) + "]}]"), "the limit is 10000"},
  }));
  CHECK_THROWS_WITH(scenario_from_json(text, standard_suite()), has_text(cause));
}
