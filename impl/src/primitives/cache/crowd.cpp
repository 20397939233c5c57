#include "primitives/cache/crowd.hpp"

#include <boost/asio/execution_context.hpp>

namespace fencepost::detail {
namespace {

struct crowd_service : boost::asio::execution_context::service {
  using key_type = crowd_service;
  static inline boost::asio::execution_context::id id;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

  explicit crowd_service(boost::asio::execution_context& home) : service{home} {}
  void shutdown() override {}

  std::shared_ptr<call_in_crowd::counts> counts = std::make_shared<call_in_crowd::counts>();
};

}  // namespace

call_in_crowd::call_in_crowd(const boost::asio::any_io_executor& executor)
    : all_{boost::asio::use_service<crowd_service>(boost::asio::query(executor, boost::asio::execution::context))
               .counts},
      crowds_before_{all_->crowds} {
  if (++all_->open >= crowd_size) ++all_->crowds;
}

}  // namespace fencepost::detail
