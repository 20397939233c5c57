#include "staging/tls_proxy.hpp"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/x509v3.h>
#include <sys/mman.h>

#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

namespace fencepost::properties::internal {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

constexpr auto no_throw = asio::as_tuple(asio::use_awaitable);

/// Ed25519, since its signatures have one length, and so every handshake has the same sizes.
struct tls_identity {
  tls_identity() {
    const std::array<unsigned char, 32> secret{};
    const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key{
        EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, secret.data(), secret.size()), EVP_PKEY_free};
    const std::unique_ptr<X509, void (*)(X509*)> made{X509_new(), X509_free};
    X509_set_version(made.get(), X509_VERSION_3);
    ASN1_INTEGER_set(X509_get_serialNumber(made.get()), 1);
    ASN1_TIME_set_string(X509_getm_notBefore(made.get()), "20000101000000Z");
    ASN1_TIME_set_string(X509_getm_notAfter(made.get()), "21000101000000Z");
    X509_NAME* const name = X509_get_subject_name(made.get());
    X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, reinterpret_cast<const unsigned char*>("simulated"), -1, -1,
                               0);
    X509_set_issuer_name(made.get(), name);
    X509_set_pubkey(made.get(), key.get());
    const std::unique_ptr<X509_EXTENSION, void (*)(X509_EXTENSION*)> names{
        X509V3_EXT_conf_nid(nullptr, nullptr, NID_subject_alt_name, "DNS:redis,DNS:cosmos,IP:127.0.0.1"),
        X509_EXTENSION_free};
    X509_add_ext(made.get(), names.get(), -1);
    X509_sign(made.get(), key.get(), nullptr);

    certificate_path = file_with([&](BIO* out) { PEM_write_bio_X509(out, made.get()); });
    key_path =
        file_with([&](BIO* out) { PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr); });
    context.use_certificate_file(certificate_path, asio::ssl::context::pem);
    context.use_private_key_file(key_path, asio::ssl::context::pem);
    context.load_verify_file(certificate_path);
    SSL_CTX_set_num_tickets(context.native_handle(), 0);  // Their length varies.
  }

  /// In memory, so that nothing is left behind.
  template <class Write>
  static std::string file_with(const Write& write) {
    const int descriptor = memfd_create("pem", MFD_CLOEXEC);
    if (descriptor < 0) throw std::system_error{errno, std::generic_category(), "memfd_create"};
    const std::unique_ptr<BIO, int (*)(BIO*)> out{BIO_new_fd(descriptor, BIO_NOCLOSE), BIO_free};
    write(out.get());
    return "/proc/self/fd/" + std::to_string(descriptor);
  }

  std::string certificate_path;
  std::string key_path;
  asio::ssl::context context{asio::ssl::context::tls_server};
};

tls_identity& shared_identity() {
  static tls_identity identity;
  return identity;
}

struct tunnel {
  explicit tunnel(tcp::socket accepted)
      : inner{accepted.get_executor()}, outer{std::move(accepted), shared_identity().context} {}

  tcp::socket inner;
  asio::ssl::stream<tcp::socket> outer;
};

template <class From, class To>
awaitable<void> pump(std::shared_ptr<tunnel> ends, From& from, To& to) {
  for (std::array<char, 8192> block{};;) {
    const auto [error, size] = co_await from.async_read_some(asio::buffer(block), no_throw);
    if (error) break;
    const auto written = co_await asio::async_write(to, asio::buffer(block, size), no_throw);
    if (std::get<0>(written)) break;
  }
  if (ends->outer.next_layer().is_open()) co_await ends->outer.async_shutdown(no_throw);
  boost::system::error_code ignored;
  std::ignore = ends->inner.close(ignored);
  std::ignore = ends->outer.next_layer().close(ignored);
}

awaitable<void> carry(std::shared_ptr<tunnel> ends, std::uint16_t inner_port) {
  const auto greeted = co_await ends->outer.async_handshake(asio::ssl::stream_base::server, no_throw);
  if (std::get<0>(greeted)) co_return;
  const tcp::endpoint server{asio::ip::address_v4::loopback(), inner_port};
  const auto connected = co_await ends->inner.async_connect(server, no_throw);
  if (std::get<0>(connected)) co_return;
  asio::co_spawn(ends->inner.get_executor(), pump(ends, ends->inner, ends->outer), asio::detached);
  co_await pump(ends, ends->outer, ends->inner);
}

}  // namespace

void prepare_tls() {
  shared_identity();
  unsigned char unused = 0;
  RAND_bytes(&unused, 1);
  RAND_priv_bytes(&unused, 1);
}

const std::string& certificate_file() { return shared_identity().certificate_path; }
const std::string& key_file() { return shared_identity().key_path; }

awaitable<void> serve_tls(std::shared_ptr<tcp::acceptor> listener, std::uint16_t inner_port,
                          bool wants_client_certificate) {
  while (listener->is_open()) {
    tcp::socket accepted{listener->get_executor()};
    const auto [error] = co_await listener->async_accept(accepted, no_throw);
    if (error) continue;
    const auto ends = std::make_shared<tunnel>(std::move(accepted));
    if (wants_client_certificate)
      ends->outer.set_verify_mode(asio::ssl::verify_peer | asio::ssl::verify_fail_if_no_peer_cert);
    asio::co_spawn(listener->get_executor(), carry(ends, inner_port), asio::detached);
  }
}

awaitable<void> serve_tls_on(std::uint16_t port, std::uint16_t inner_port) {
  const auto executor = co_await asio::this_coro::executor;
  const auto listener = std::make_shared<tcp::acceptor>(executor, tcp::endpoint{tcp::v6(), port});
  co_await serve_tls(listener, inner_port, false);
}

}  // namespace fencepost::properties::internal
