#pragma once

#include <boost/asio/ip/tcp.hpp>
#include <fencepost/awaitable.hpp>
#include <string>

// TLS for the simulated servers. One self-signed certificate is the authority, every server's and every client's.
namespace fencepost::properties::internal {

/// Call it outside any node, before a run that may use TLS.
///
/// OpenSSL's generators are shared by all nodes and outlive a run. They take new entropy from a node whenever the
/// process id has changed, which moves that node's later draws. This leaves them as every run finds them.
void prepare_tls();

/// Paths of PEM files. The certificate names `redis`, `cosmos` and 127.0.0.1.
const std::string& certificate_file();
const std::string& key_file();

/// Ends TLS on each connection to `listener`, and passes it on to `inner_port` on the same node, until the listener is
/// closed.
awaitable<void> serve_tls(std::shared_ptr<boost::asio::ip::tcp::acceptor> listener, std::uint16_t inner_port,
                          bool wants_client_certificate);

/// The same, on a port of its own.
awaitable<void> serve_tls_on(std::uint16_t port, std::uint16_t inner_port);

}  // namespace fencepost::properties::internal
