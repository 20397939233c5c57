#include "common/context.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/thread_pool.hpp>

namespace fencepost::detail {

namespace asio = boost::asio;

namespace {

using any_strand = asio::strand<asio::any_io_executor>;

struct work_strand : any_strand {
  work_strand(const asio::any_io_executor& inner, work_context inside)
      : any_strand{inner}, context{std::move(inside)} {}

  work_context context;
};

template <class Strand>
const Strand* strand_in(const asio::any_io_executor& executor) {
  return executor.target_type() == typeid(Strand) ? executor.target<Strand>() : nullptr;
}

}  // namespace

asio::any_io_executor strand_with(const asio::any_io_executor& executor, work_context context) {
  return work_strand{executor, std::move(context)};
}

std::optional<work_context> context_of(const asio::any_io_executor& executor) {
  if (const auto* ours = strand_in<work_strand>(executor)) return ours->context;
  if (const auto* other = strand_in<any_strand>(executor)) return context_of(other->get_inner_executor());
  return std::nullopt;
}

asio::any_io_executor without_strands(const asio::any_io_executor& executor) {
  if (const auto* ours = strand_in<work_strand>(executor)) return without_strands(ours->get_inner_executor());
  if (const auto* any = strand_in<any_strand>(executor)) return without_strands(any->get_inner_executor());
  if (const auto* io = strand_in<asio::strand<asio::io_context::executor_type>>(executor))
    return io->get_inner_executor();
  if (const auto* pool = strand_in<asio::strand<asio::thread_pool::executor_type>>(executor))
    return pool->get_inner_executor();
  return executor;
}

}  // namespace fencepost::detail
