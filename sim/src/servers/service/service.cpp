#include <fencepost/sim/service.hpp>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <map>

#include "kernel/kernel.hpp"

namespace fencepost::sim::detail {

/// Only a ticket crosses the network. The value waits here for whoever receives it.
class service_state {
 public:
  using ticket = std::uint64_t;

  ticket deposit(std::any value) {
    parcels_.emplace(++last_, std::move(value));
    return last_;
  }
  std::any claim(ticket number) { return std::move(parcels_.extract(number).mapped()); }

  std::string name;
  any_handler handler;

 private:
  ticket last_ = 0;
  std::map<ticket, std::any> parcels_;
};

namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

constexpr std::uint16_t service_port = 7001;
constexpr auto no_throw = asio::as_tuple(asio::use_awaitable);

/// A node's open connections to services. It dies with the node's `io_context`.
class idle_connections final : public asio::execution_context::service {
 public:
  explicit idle_connections(asio::execution_context& owner) : service{owner} {}
  inline static asio::execution_context::id id;

  std::map<std::string, std::vector<std::shared_ptr<tcp::socket>>> by_service;

 private:
  void shutdown() override { by_service.clear(); }
};

asio::awaitable<void> answer_calls(std::shared_ptr<service_state> state, tcp::socket socket) {
  service_state::ticket ticket = 0;
  const auto bytes = asio::buffer(&ticket, sizeof ticket);
  for (;;) {
    if (std::get<0>(co_await asio::async_read(socket, bytes, no_throw))) co_return;
    std::any request = state->claim(ticket);
    std::any reply = co_await state->handler(std::move(request));
    ticket = state->deposit(std::move(reply));
    if (std::get<0>(co_await asio::async_write(socket, bytes, no_throw))) co_return;
  }
}

asio::awaitable<void> accept_calls(std::shared_ptr<service_state> state) {
  const auto executor = co_await asio::this_coro::executor;
  tcp::acceptor acceptor{executor, {tcp::v4(), service_port}};
  for (;;) {
    tcp::socket socket = co_await acceptor.async_accept(asio::use_awaitable);
    asio::co_spawn(executor, answer_calls(state, std::move(socket)), [](const std::exception_ptr& thrown) {
      if (thrown) std::rethrow_exception(thrown);
    });
  }
}

// One that the server has closed would turn a call that never left into one that may have.
std::shared_ptr<tcp::socket> take_usable(std::vector<std::shared_ptr<tcp::socket>>& idle) {
  while (!idle.empty()) {
    auto socket = std::move(idle.back());
    idle.pop_back();
    if (current_machine->descriptors.find(socket->native_handle())->readiness() == EPOLLOUT) return socket;
  }
  return nullptr;
}

}  // namespace

std::shared_ptr<service_state> add_service(world& home, std::string name, any_handler handler) {
  auto state = std::make_shared<service_state>();
  state->name = name;
  state->handler = std::move(handler);
  home.add_node(std::move(name), [state] { return accept_calls(state); });
  return state;
}

asio::awaitable<call_result<std::any>> call_service(std::shared_ptr<service_state> state, std::any request,
                                                    duration timeout) {
  if (current_machine == nullptr) throw std::logic_error{"a service can only be called from inside a node"};
  const auto executor = co_await asio::this_coro::executor;
  auto& idle =
      asio::use_service<idle_connections>(asio::query(executor, asio::execution::context)).by_service[state->name];
  auto socket = take_usable(idle);
  if (!socket) socket = std::make_shared<tcp::socket>(executor);

  // The timer's handler may already be queued when the call ends, and by then the socket may serve another.
  const auto guarded = std::make_shared<std::shared_ptr<tcp::socket>>(socket);
  asio::steady_timer deadline{executor, timeout};
  deadline.async_wait(
      [running = std::weak_ptr<std::shared_ptr<tcp::socket>>{guarded}](boost::system::error_code error) {
        if (const auto late = running.lock(); late && !error) (*late)->close();
      });

  call_result<std::any> result;
  boost::system::error_code error;
  if (!socket->is_open()) {
    const tcp::endpoint where{current_machine->world.net.named(state->name).handle->address(), service_port};
    std::tie(error) = co_await socket->async_connect(where, no_throw);
  }
  service_state::ticket ticket = 0;
  const auto bytes = asio::buffer(&ticket, sizeof ticket);
  if (!error) {
    result.sent = true;
    ticket = state->deposit(std::move(request));
    std::tie(error, std::ignore) = co_await asio::async_write(*socket, bytes, no_throw);
  }
  if (!error) std::tie(error, std::ignore) = co_await asio::async_read(*socket, bytes, no_throw);
  // Whatever silenced this connection has probably silenced the idle ones too.
  if (error) idle.clear();
  if (!error) {
    result.reply = state->claim(ticket);
    if (socket->is_open()) idle.push_back(std::move(socket));
  } else if (error == asio::error::operation_aborted && socket->is_open()) {
    throw boost::system::system_error{error};
  }
  co_return result;
}

}  // namespace fencepost::sim::detail
