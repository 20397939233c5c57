#include "world/asio_reactor.hpp"

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context_strand.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>

#include "kernel/escape.hpp"

namespace fencepost::sim::detail {
namespace {

namespace asio = boost::asio;

asio::awaitable<void> call_entry(std::function<asio::awaitable<void>()> entry) { co_await entry(); }

}  // namespace

// A context that ends puts its stack back as it found it, whatever has been left above it.
void with_own_handler_stacks(const std::function<void()>& work) {
  using asio::detail::call_stack;
  asio::detail::thread_context nobody;
  asio::detail::thread_info_base memory;
  const call_stack<asio::detail::thread_context, asio::detail::thread_info_base>::context contexts{&nobody, memory};
  const call_stack<asio::detail::strand_executor_service::strand_impl>::context strands{nullptr};
  const call_stack<asio::detail::strand_service::strand_impl>::context old_strands{nullptr};
  work();
}

bool release_signal_set_lock() {
  pthread_mutex_t& mutex = asio::detail::get_signal_state()->mutex_.mutex_;
  return mutex.__data.__owner == gettid() && pthread_mutex_unlock(&mutex) == 0;
}

// A node's threads switch only at calls that block and at locks, and Asio has neither in the midst of its work on a
// socket, so sockets need no locks of their own.
asio_reactor::asio_reactor(machine& home) : io_context{BOOST_ASIO_CONCURRENCY_HINT_UNSAFE_IO}, home_{&home} {
  get_executor().on_work_started();  // An io_context that runs out of work stops, and would miss later handlers.
  // Any I/O object makes polling call epoll_wait between handlers, which is how an endless chain of them is counted.
  const asio::steady_timer unused{get_executor()};
}

asio_reactor::~asio_reactor() = default;

void asio_reactor::destroy_handlers() {
  shutdown();
  targets_.clear();
}

bool asio_reactor::cancel_operations() {
  bool found = false;
  for (target& each : targets_) {
    if (!std::exchange(each.cancelled, true)) found = each.signal_due = true;
  }
  // From outside a handler, co_spawn would queue the signal by a raw pointer, which dangles if the operation ends
  // first.
  asio::post(get_executor(), [this] {
    for (target& each : targets_) {
      if (std::exchange(each.signal_due, false)) each.signal.emit(asio::cancellation_type::terminal);
    }
  });
  return found;
}

void asio_reactor::spawn(asio::awaitable<void> coroutine) {
  asio::co_spawn(get_executor(), std::move(coroutine), [home = home_](const std::exception_ptr& thrown) {
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (...) {
      home->report_exception();
    }
  });
}

void asio_reactor::spawn(std::function<asio::awaitable<void>()> entry) { spawn(call_entry(std::move(entry))); }

asio::awaitable<void> asio_reactor::run_cancellable(asio::awaitable<void> operation) {
  const auto executor = co_await asio::this_coro::executor;
  const auto place = targets_.emplace(targets_.end());
  std::exception_ptr thrown;
  try {
    co_await asio::co_spawn(executor, std::move(operation),
                            asio::bind_cancellation_slot(place->signal.slot(), asio::use_awaitable));
  } catch (const boost::system::system_error& error) {
    if (!place->cancelled || error.code() != asio::error::operation_aborted) thrown = std::current_exception();
  } catch (...) {
    thrown = std::current_exception();
  }
  targets_.erase(place);
  if (thrown) std::rethrow_exception(thrown);
}

}  // namespace fencepost::sim::detail
