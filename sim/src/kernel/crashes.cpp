#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fencepost/sim/failure.hpp>
#include <filesystem>
#include <sstream>

#include "kernel/kernel.hpp"
#include "kernel/stopped_threads.hpp"

namespace fencepost::sim {
namespace detail {
namespace {

constinit std::atomic<bool> reports_crashes = false;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

void write_line(std::string_view line) {
  std::ignore = write(STDERR_FILENO, line.data(), line.size());
  std::ignore = write(STDERR_FILENO, "\n", 1);
}

void on_fatal_signal(int number) {
  machine* const where = std::exchange(current_machine, nullptr);
  const kernel* const world = where != nullptr ? &where->world : kernel::running.load();
  // An alarm comes to any thread, and the stack that matters is that of the one which has the baton.
  const pthread_t active = world != nullptr ? world->active_thread.load() : pthread_t{};
  if (number == SIGALRM && world != nullptr && pthread_equal(active, pthread_self()) == 0) {
    pthread_kill(active, number);
    current_machine = where;
    return;
  }
  if (world != nullptr) {
    const line_sink out = write_line;
    world->print_situation(where, out);
    out("its stack:");
    stack_trace::here().print(out);
  }
  std::ignore = std::signal(number, SIG_DFL);
  std::ignore = raise(number);
}

/// What `addr2line` prints for these offsets in one module, a line each. Nothing if it is not installed.
std::vector<std::string> symbols_in(std::string module, const std::vector<std::string>& offsets) {
  // A program that was found on the PATH is known only by its name.
  if (module.find('/') == std::string::npos) module = "/proc/" + std::to_string(getpid()) + "/exe";
  std::vector<std::string> command{"addr2line", "--demangle", "--functions", "--pretty-print", "--exe=" + module};
  command.insert(command.end(), offsets.begin(), offsets.end());
  std::vector<char*> words(command.size() + 1);
  std::ranges::transform(command, words.begin(), [](std::string& word) { return word.data(); });
  const int output = memfd_create("symbols", MFD_CLOEXEC);
  posix_spawn_file_actions_t redirect{};
  posix_spawn_file_actions_init(&redirect);
  posix_spawn_file_actions_adddup2(&redirect, output, STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&redirect, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  if (posix_spawnp(&child, words[0], &redirect, nullptr, words.data(), environ) == 0) waitpid(child, nullptr, 0);
  posix_spawn_file_actions_destroy(&redirect);
  std::string text(static_cast<std::size_t>(std::max<off_t>(lseek(output, 0, SEEK_END), 0)), '\0');
  std::ignore = pread(output, text.data(), text.size(), 0);
  close(output);
  std::vector<std::string> lines;
  std::istringstream printed{text};
  for (std::string line; std::getline(printed, line);) lines.push_back(line);
  return lines;
}

/// Empty for a frame of the simulator or of the standard library's plumbing, which only pushes the user's down.
std::string frame_for(const std::string& symbol, const std::string& unresolved) {
  if (symbol.starts_with("??")) return unresolved;
  const std::size_t at = symbol.rfind(" at ");
  std::string function = symbol.substr(0, at);
  const std::string name = function.substr(0, function.find_first_of("<("));
  for (const char* noise :
       {"fencepost::sim::detail::", "boost::asio::detail::", "boost::asio::execution::", "boost::asio::io_context::",
        "std::__invoke", "std::_Function_handler", "_sigaction", "__restore_rt"}) {
    if (name.find(noise) != std::string::npos && !function.ends_with("_M_invoke(std::_Any_data const&)")) return {};
  }
  if (function.size() > 150) function = function.substr(0, 147) + "...";
  const bool has_line = at != std::string::npos && symbol.find('?', at) == std::string::npos;
  return "  " + function + (has_line ? symbol.substr(at) : "");
}

}  // namespace

std::unique_ptr<signal_stack> give_thread_a_signal_stack() {
  if (!reports_crashes || under_sanitizer()) return nullptr;
  auto spare = std::make_unique_for_overwrite<signal_stack>();
  const stack_t alternative{.ss_sp = spare->data(), .ss_size = spare->size()};
  sigaltstack(&alternative, nullptr);
  return spare;
}

}  // namespace detail

void report_crashes() {
  detail::reports_crashes = true;
  [[maybe_unused]] static const auto* const spare = detail::give_thread_a_signal_stack().release();
  std::ignore = detail::stack_trace::here();  // The first call loads a library.
  struct sigaction action{};
  action.sa_handler = detail::on_fatal_signal;
  action.sa_flags = SA_ONSTACK | SA_RESTART | SA_NODEFER;
  for (const int each : {SIGABRT, SIGALRM, SIGFPE, SIGILL, SIGSEGV, SIGBUS}) {
    // A sanitizer has more to say about these two.
    if (!detail::under_sanitizer() || (each != SIGSEGV && each != SIGBUS)) sigaction(each, &action, nullptr);
  }
}

std::string with_symbols(std::string_view report) {
  const detail::inside nowhere{nullptr};
  std::vector<std::string> lines;
  std::map<std::string, std::pair<std::vector<std::size_t>, std::vector<std::string>>> by_module;
  std::istringstream text{std::string{report}};
  for (std::string line; std::getline(text, line); lines.push_back(line)) {
    const std::size_t plus = line.rfind("+0x");
    if (!line.starts_with("  at ") || plus == std::string::npos) continue;
    auto& [places, offsets] = by_module[line.substr(5, plus - 5)];
    places.push_back(lines.size());
    offsets.push_back(line.substr(plus + 1));
  }
  std::vector<bool> dropped(lines.size());
  std::vector<bool> is_frame(lines.size());
  std::vector<bool> runs_the_world(lines.size());
  for (const auto& [module, frames] : by_module) {
    const std::vector<std::string> symbols = detail::symbols_in(module, frames.second);
    for (std::size_t index = 0; index < frames.first.size() && symbols.size() == frames.first.size(); ++index) {
      std::string& line = lines[frames.first[index]];
      line = detail::frame_for(symbols[index], line);
      dropped[frames.first[index]] = line.empty();
      is_frame[frames.first[index]] = true;
      runs_the_world[frames.first[index]] = symbols[index].find("sim::detail::kernel::run") != std::string::npos;
    }
  }
  std::string whole;
  bool is_outside = false;  // Whoever runs the world is no part of the node.
  for (std::size_t index = 0; index < lines.size(); ++index) {
    is_outside = is_frame[index] && (is_outside || runs_the_world[index]);
    if (!dropped[index] && !is_outside) whole += lines[index] + "\n";
  }
  if (!whole.empty() && !report.ends_with('\n')) whole.pop_back();
  return whole;
}

}  // namespace fencepost::sim
