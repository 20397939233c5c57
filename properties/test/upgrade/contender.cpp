// Takes one lock again and again, and prints each token with the times at which it was held. It uses only what the
// first release has, since `.ci/upgrade` builds it against that too.
#include <fencepost/fencepost.hpp>
#include <iostream>
#include <thread>

int main(int argc, char** argv) try {
  using namespace std::chrono_literals;
  if (argc != 2) return 2;
  const auto now = [] { return std::chrono::steady_clock::now().time_since_epoch() / 1us; };
  fencepost::blocking_runtime runtime;
  const fencepost::lock_provider locks{fencepost::store::open(runtime.executor(), argv[1])};
  for (const auto end = now() + (3s / 1us); now() < end;) {
    const fencepost::acquire_result got = runtime.wait(locks.acquire("orders", 20s));
    if (!got.lease) throw std::runtime_error{"no lease: " + got.error};
    std::cout << got.lease->token().value << ' ' << now() << ' ';
    std::this_thread::sleep_for(5ms);
    std::cout << now() << '\n';
    runtime.wait(got.lease->release());
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
