// Programs of plain C library calls that describe what they saw. They know nothing of any simulator.
#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <vector>

namespace programs {

struct call_program {
  std::string name;
  std::string (*run)();
};

std::vector<call_program> call_programs();

/// One call on a table of descriptors, some of which are not open. Each number is taken modulo its choices.
struct random_call {
  std::size_t kind = 0;
  std::size_t slot = 0;
  std::size_t other_slot = 0;
  std::size_t argument = 0;
};

/// A line for each call, with its result. It sleeps for `settling` after each, so that TCP can deliver.
std::vector<std::string> run_calls(const std::vector<random_call>& calls, std::chrono::microseconds settling);

}  // namespace programs
