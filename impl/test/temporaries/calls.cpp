// Only compiled. Each call marked `warns` passes a temporary lambda that owns a string, and no other draws a warning.
#include <fencepost/fencepost.hpp>

using namespace fencepost;

awaitable<int> number(std::string text);
awaitable<void> work(std::string text);

void calls(const store& where, blocking_runtime& runtime, std::string text) {
  const cache<int> values{where};
  const lock_provider locks{where};
  const task_runner tasks{where};
  const run_once_gate gate{where, {}};
  const task_id id{"tenant", "task"};

  std::ignore = values.get("key", [text] { return number(text); });                             // warns
  std::ignore = locks.with_lock("name", [text](const lease&) { return work(text); });           // warns
  std::ignore = locks.with_lock("name", forever, [text](const lease&) { return work(text); });  // warns
  std::ignore = tasks.run(id, [text](task_window) { return work(text); });                      // warns
  std::ignore = tasks.run_every(id, forever, [text](task_window) { return work(text); });       // warns
  std::ignore = gate.destroy([text] { return work(text); });                                    // warns
  std::ignore = breaker{}.call([text] { return work(text); });                                  // warns
  std::ignore = retry_policy{}.call([text] { return number(text); });                           // warns
  std::ignore = runtime.offload([text] { return text; });                                       // warns

  auto named = [text] { return number(text); };
  std::ignore = values.get("key", named);
  std::ignore = values.get("key", [&] { return number(text); });
  std::ignore = values.get("key", cache<int>::loader{named});
  std::ignore = breaker{}.call(named);
  std::ignore = breaker{}.call(std::ref(named));
  std::ignore = retry_policy{}.call(std::as_const(named));
  std::ignore = runtime.offload(named);
}
