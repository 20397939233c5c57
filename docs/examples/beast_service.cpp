// A Beast service and its client under test, with an invariant of their own: an order is charged once.

#include <fencepost/properties.hpp>
//
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/connect.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <iostream>

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
namespace fp = fencepost::properties;
using asio::awaitable;
using asio::ip::tcp;
using namespace std::chrono_literals;

// The code under test. It is plain Asio, and knows nothing of the simulator.

using charge_function = std::function<void(const std::string& order)>;

awaitable<void> answer(tcp::socket socket, charge_function charge) {
  beast::flat_buffer buffer;
  http::request<http::empty_body> request;
  co_await http::async_read(socket, buffer, request, asio::use_awaitable);
  charge(std::string{request.target()});
  http::response<http::empty_body> response{http::status::no_content, 11};
  co_await http::async_write(socket, response, asio::use_awaitable);
}

awaitable<void> serve(charge_function charge) {
  tcp::acceptor acceptor{co_await asio::this_coro::executor, {tcp::v4(), 80}};
  for (;;) {
    tcp::socket socket = co_await acceptor.async_accept(asio::use_awaitable);
    co_spawn(acceptor.get_executor(), answer(std::move(socket), charge), asio::detached);
  }
}

awaitable<void> pay(std::string order) {
  tcp::resolver resolver{co_await asio::this_coro::executor};
  for (int attempt = 0; attempt < 3; ++attempt) {
    try {
      beast::tcp_stream stream{resolver.get_executor()};
      stream.expires_after(1s);
      const auto addresses = co_await resolver.async_resolve("payments", "80", asio::use_awaitable);
      co_await stream.async_connect(addresses, asio::use_awaitable);
      http::request<http::empty_body> request{http::verb::post, order, 11};
      co_await http::async_write(stream, request, asio::use_awaitable);
      beast::flat_buffer buffer;
      http::response<http::empty_body> response;
      co_await http::async_read(stream, buffer, response, asio::use_awaitable);
      co_return;
    } catch (const boost::system::system_error& error) {
      if (error.code() == asio::error::operation_aborted) throw;
    }
  }
}

// The test.

fp::workload checkout(bool remembers_orders) {
  const auto set_up = [=](fp::stage& run) {
    auto& charges = run.keep<std::map<std::string, int>>();
    const charge_function charge = [&, remembers_orders](const std::string& order) {
      run.reach("a payment came twice", charges.contains(order));
      if (remembers_orders && charges.contains(order)) return;
      run.note({.action = "charge", .key = order});
      run.expect(++charges[order] == 1, "charged-once", order + " was charged twice");
    };
    run.world().add_node("payments", [charge] { return serve(charge); });
    run.on_step([&orders = run.keep<int>(0)](const fp::step& /*next*/) { return pay("/" + std::to_string(++orders)); });
  };
  return {.name = "checkout",
          .actions = {{.name = "pay"}},
          .properties = {"charged-once"},
          .probes = {"a payment came twice"},
          .shape_of = [](const fp::settings& /*options*/) { return fp::shape{.servers = {"payments"}, .edges = {1s}}; },
          .set_up = set_up};
}

bool passes(const fp::workload& tested) {
  const fp::campaign_report report = fp::check({.workloads = {tested}}, {.seed = 1, .runs = 200});
  std::cout << to_string(report);
  return report.ok();
}

int main() {
  const bool forgetful = passes(checkout(false));
  const bool careful = passes(checkout(true));
  std::cout << (careful && !forgetful ? "only the careful service passed\n" : "that was not expected\n");
}
