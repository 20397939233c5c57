#include <fcntl.h>
#include <openssl/rand.h>
#include <rapidcheck.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <sys/syscall.h>

#include <fstream>
#include <random>

#include "programs/calls.hpp"
#include "support.hpp"

namespace {

template <class Work>
auto on_a_node(const Work& work, std::uint64_t seed = 0) {
  decltype(work()) result{};
  sim::world world{{.seed = seed}};
  world.add_process("host", [&] { result = work(); });
  world.run_for(1h);
  return result;
}

template <class Fill>
std::string eight_bytes(Fill fill) {
  std::string bytes(8, '\0');
  std::ignore = fill(bytes.data());
  return bytes;
}

std::string word_in(const char* path) {
  return eight_bytes([=](char* into) { return std::ifstream{path}.read(into, 8).good(); });
}

}  // namespace

TEST_CASE("programs of plain calls see the same on Linux and in the simulator") {
  for (const auto& program : programs::call_programs()) {
    INFO(program.name);
    CHECK(on_a_node(program.run) == program.run());
  }
}

TEST_CASE("random socket, pipe and epoll calls get the same results on Linux and in the simulator") {
  using programs::random_call;
  const auto number = rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 60'000));
  const auto call = rc::gen::noShrink(rc::gen::construct<random_call>(number, number, number, number));
  for (int round = 0; round < 3; ++round) {
    CHECK(rc::check([&] {
      const auto calls = *rc::gen::scale(round + 1, rc::gen::container<std::vector<random_call>>(call));
      const std::vector<std::string> simulated = on_a_node([&] { return programs::run_calls(calls, 1ms); });
      // Loopback delivers during the call, unless the machine is very busy.
      if (simulated != programs::run_calls(calls, 0ms)) RC_ASSERT(simulated == programs::run_calls(calls, 5ms));
    }));
  }
}

TEST_CASE("every source of chance follows the seed") {
  const std::map<std::string, std::function<std::string()>> sources{
      {"/dev/urandom", [] { return word_in("/dev/urandom"); }},
      {"/dev/random", [] { return word_in("/dev/random"); }},
      {"uuid", [] { return word_in("/proc/sys/kernel/random/uuid"); }},
      {"read", [] { return eight_bytes([](char* into) { return read(open("/dev/urandom", O_RDONLY), into, 8); }); }},
      {"syscall", [] { return eight_bytes([](char* into) { return syscall(SYS_getrandom, into, 8, 0); }); }},
      {"OpenSSL",
       [] { return eight_bytes([](char* into) { return RAND_bytes(reinterpret_cast<unsigned char*>(into), 8); }); }},
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      {"AT_RANDOM", [] { return std::string(reinterpret_cast<const char*>(getauxval(AT_RANDOM)), 8); }},
      {"random_device", [] { return std::to_string(std::random_device{}()); }},
      {"after an empty draw that a process makes once", [probed = false]() mutable {
         return eight_bytes(
             [&](char* into) { return (std::exchange(probed, true) ? 0 : getentropy(into, 0)) + getentropy(into, 8); });
       }}};
  for (const auto& [name, source] : sources) {
    INFO(name);
    const std::string first = on_a_node(source, 1);
    CHECK((on_a_node(source, 1) == first));
    CHECK((on_a_node(source, 2) != first));
  }
}

TEST_CASE("each process has the C library's generator to itself") {
  const auto draw = [] { return std::rand(); };  // NOLINT(cert-msc30-c,cert-msc50-cpp,concurrency-mt-unsafe)
  const int first = on_a_node(draw);
  CHECK(first == 1'804'289'383);  // What glibc gives first.
  CHECK(on_a_node(draw) == first);
}
