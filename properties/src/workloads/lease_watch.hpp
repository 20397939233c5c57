#pragma once

#include "workloads/support.hpp"

namespace fencepost::properties::internal {

/// A lease in a client's hands. Records in the history what it promises, and when it says that it is lost.
///
/// A look at a lease that has run out raises its signal, which would hide a library that never did so by itself. So
/// the watching looks only while the lease is known to have time left, or after the signal. With the option
/// `looks_late` it goes on regardless, as a holder would, and so sees a lease that claims time it does not have.
struct watched_lease {
  /// Ends `acquire` as granted. Whoever owns the lease must clear `held` before destroying it. Unless it
  /// `awaits_loss`, the owner calls `note_signal` when it hears of the loss in another way.
  static std::shared_ptr<watched_lease> start(stage& run, const boost::asio::any_io_executor& executor, call& acquire,
                                              const lease& granted, bool awaits_loss);

  /// Gives the time left. Records it if it is more than was promised, and in any case after the signal.
  duration look();

  /// Only the first counts.
  void note_signal(lease_status why);

  [[nodiscard]] entry child(model::action_name action) const { return entry{action, name}.under(id); }

  stage* run = nullptr;
  std::string name;
  model::operation_id id = 0;
  const lease* held = nullptr;
  std::unique_ptr<lease> owned;
  duration promised{};  ///< On the node's clock.
  bool signalled = false;
  /// Whether a write under this token may still land. A second one would race with it, which no token can prevent.
  bool writing = false;
};

}  // namespace fencepost::properties::internal
