#pragma once

#include <boost/assert/source_location.hpp>
#include <boost/system/result.hpp>
#include <cstdint>
#include <iosfwd>
#include <stdexcept>
#include <string>

namespace fencepost {

enum class store_fault : std::uint8_t {
  not_applied,  ///< The store did not act and never will. Another try may work.
  unknown,      ///< The store may have acted, or may yet.
  refused,      ///< The store did not act, and another try would fare no better: a wrong password, say.
};

struct store_error {
  store_fault fault{};
  std::string message{};
  /// It ran out of time behind this client's other requests, while the store kept answering. No circuit counts it.
  bool congested = false;
};

/// Prints the message, so that a test framework can show a `store_result`.
template <class Traits>
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const store_error& error) {
  return out << error.message;
}

/// A store's answer, or why there is none. `value()` throws `store_failure` in place of a missing answer.
template <class T>
using store_result = boost::system::result<T, store_error>;

class store_failure : public std::runtime_error {
 public:
  explicit store_failure(const store_error& error) : std::runtime_error{error.message}, fault_{error.fault} {}
  [[nodiscard]] store_fault fault() const noexcept { return fault_; }

 private:
  store_fault fault_;
};

[[noreturn]] inline void throw_exception_from_error(const store_error& error, const boost::source_location& /*where*/) {
  throw store_failure{error};
}

}  // namespace fencepost
