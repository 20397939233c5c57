#pragma once

#include <boost/asio/ip/tcp.hpp>

#include "drills/drill.hpp"

namespace fencepost::properties::internal {

/// A server on the caller's own node that says what it is told to, so that a driver can be shown any answer.
class scripted_server {
 public:
  /// A reply that ends with this is followed by a close.
  static constexpr char hang_up = '\4';

  /// Gives the bytes to send for a request, which for Redis is a command's words with a space between.
  using responder = std::function<std::string(const std::string& request)>;

  struct state {
    responder respond;
    std::vector<std::string> requests;
    std::vector<std::shared_ptr<boost::asio::ip::tcp::socket>> connections;  ///< All that were ever made.
  };

  scripted_server(const drill& d, responder respond);
  scripted_server(const scripted_server&) = delete;
  scripted_server& operator=(const scripted_server&) = delete;
  ~scripted_server();

  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(port()); }
  [[nodiscard]] std::uint16_t port() const { return port_; }

  /// Gives the port of a proxy that ends TLS in front of it.
  std::uint16_t behind_tls(bool wants_client_certificate);

  /// The requests since the last call.
  std::vector<std::string> heard() { return std::exchange(state_->requests, {}); }

  void respond(responder next) { state_->respond = std::move(next); }
  [[nodiscard]] std::size_t connections_made() const { return state_->connections.size(); }
  [[nodiscard]] std::size_t connections_open() const;

  /// On the newest connection, unasked.
  void say(const std::string& bytes);

  void close_connections();
  void stop_listening();

 private:
  std::shared_ptr<state> state_ = std::make_shared<state>();
  std::vector<std::shared_ptr<boost::asio::ip::tcp::acceptor>> listeners_;
  std::uint16_t port_ = 0;
};

}  // namespace fencepost::properties::internal
