#include "stores/redis/connection.hpp"

#include <fmt/format.h>

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <fencepost/cache/codec.hpp>

namespace fencepost::detail::redis {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

/// One socket's life. A handler that finds another wire in its connection does nothing.
struct connection::wire {
  explicit wire(const asio::any_io_executor& executor) : socket{executor}, watchdog{executor} {}

  // Closed by the server while nobody was reading: writing to it would leave a command in doubt for no reason.
  bool went_stale(deadline now) {
    if (now - last_heard < std::chrono::milliseconds{1}) return false;
    error_code error;
    socket.receive(asio::buffer(input, 1), tcp::socket::message_peek, error);
    return error ? error != asio::error::would_block : tls != nullptr;  // TLS says goodbye before it closes.
  }

  tcp::socket socket;
  std::unique_ptr<tls_session> tls;
  std::optional<tcp::resolver> resolver;
  std::deque<tcp::endpoint> untried;
  asio::steady_timer watchdog;
  reply_reader reader{redisReaderCreate()};
  std::array<char, 16384> input;  // NOLINT(cppcoreguidelines-pro-type-member-init): filled by the socket.
  std::string output;
  deadline opened = steady_now();
  deadline last_heard = opened;
  bool ready = false;
  bool reading = false;
  bool writing = false;
  bool watched = false;
};

/// Gives up on a request when its caller does, however that happens.
class connection::patience {
 public:
  patience(std::shared_ptr<connection> home, std::shared_ptr<request> waited)
      : home_{std::move(home)}, waited_{std::move(waited)} {}
  patience(const patience&) = delete;
  patience& operator=(const patience&) = delete;
  ~patience() { end(); }

  void end() {
    if (waited_->changed.epoch() != 0) return;
    const std::scoped_lock lock{home_->mutex_};
    if (waited_->answer) return;
    waited_->answer = store_error{waited_->sent ? store_fault::unknown : store_fault::not_applied,
                                  home_->target() + " did not answer in time"};
    home_->abandon(waited_);
  }

 private:
  std::shared_ptr<connection> home_;
  std::shared_ptr<request> waited_;
};

connection::connection(connection_settings settings, listener on_message)
    : settings_{std::move(settings)}, on_message_{std::move(on_message)} {}

template <class Step>
auto connection::then(Step step) {
  return [self = shared_from_this(), used = wire_, step](const auto&... results) {
    const std::scoped_lock lock{self->mutex_};
    if (self->wire_ == used) step(results...);
  };
}

std::shared_ptr<connection::request> connection::submit(std::string command, deadline by) {
  auto made = std::make_shared<request>();
  made->bytes = std::move(command);
  made->since = steady_now();
  made->by = std::min(by, made->since + settings_.command_timeout);
  const std::scoped_lock lock{mutex_};
  if (wire_ && wire_->ready && awaited_.empty() && !wire_->reading && wire_->went_stale(made->since)) fail("closed");
  queued_.push_back(made);
  if (!wire_) {
    handshake_.begin();
    open();
  } else if (awaited_.empty()) {
    flush();
  } else if (!std::exchange(wire_->writing, true)) {
    // Others are likely to follow in this turn of the loop, and one write is cheaper than many.
    asio::post(settings_.executor, then([this] { write(); }));
  }
  return made;
}

awaitable<store_result<reply>> connection::call(std::string command, deadline by) {
  const auto waited = submit(std::move(command), by);
  patience caller{shared_from_this(), waited};
  notified(co_await wait_on(waited, 0, waited->by));
  caller.end();
  co_return std::move(waited->answer).value();
}

// A request that was sent keeps its place, so that its reply goes to nobody else.
void connection::abandon(const std::shared_ptr<request>& left) {
  if (!left->sent) {
    const auto place = std::ranges::find(queued_, left);
    if (place != queued_.end()) queued_.erase(place);
  }
  distrust_silence();
}

void connection::distrust_silence() {
  if (!wire_ || wire_->watched || (wire_->ready && awaited_.empty())) return;
  const deadline limit = (wire_->ready ? awaited_.front()->since : wire_->opened) + settings_.command_timeout;
  if (limit <= steady_now()) return fail("did not answer in time");
  wire_->watched = true;
  wire_->watchdog.expires_at(limit);
  wire_->watchdog.async_wait(then([this](error_code /*cancelled*/) {
    wire_->watched = false;
    distrust_silence();
  }));
}

void connection::open() {
  wire_ = std::make_shared<wire>(settings_.executor);
  const endpoint& server = handshake_.target();
  error_code not_numeric;
  if (const auto numeric = asio::ip::make_address(server.host, not_numeric); !not_numeric) {
    wire_->untried.emplace_back(numeric, codec<std::uint16_t>::decode(server.port).value_or(0));
    return connect_next();
  }
  wire_->resolver.emplace(settings_.executor)
      .async_resolve(server.host, server.port, tcp::resolver::numeric_service,
                     then([this](error_code error, const tcp::resolver::results_type& found) {
                       if (error) return fail(error.message());
                       wire_->untried.assign(found.begin(), found.end());
                       connect_next();
                     }));
}

void connection::connect_next() {
  error_code ignored;
  std::ignore = wire_->socket.close(ignored);
  wire_->socket.async_connect(wire_->untried.front(), then([this](error_code error) {
                                wire_->untried.pop_front();
                                if (!error) return greet();
                                if (wire_->untried.empty()) return fail(error.message());
                                connect_next();
                              }));
}

// Nothing else is sent until these are answered: after a failed SELECT it would land in the wrong database.
void connection::greet() {
  error_code ignored;
  std::ignore = wire_->socket.set_option(tcp::no_delay{true}, ignored);
  std::ignore = wire_->socket.non_blocking(true, ignored);
  if (settings_.server.tls) wire_->tls = settings_.server.tls(handshake_.target().host);
  enqueue(handshake_.greeting());
  wire_->ready = !handshake_.awaits_reply();
  write();
}

void connection::enqueue(std::string_view bytes) { wire_->output += wire_->tls ? wire_->tls->seal(bytes) : bytes; }

void connection::flush() {
  if (wire_->ready && !wire_->writing) write();
}

void connection::write() {
  wire_->writing = false;
  const deadline now = steady_now();
  for (; wire_->ready && wire_->output.empty() && !queued_.empty(); queued_.clear()) {
    for (auto& next : queued_) {
      if (next->by <= now) continue;
      enqueue(std::exchange(next->bytes, {}));
      next->sent = true;
      awaited_.push_back(std::move(next));
    }
  }
  error_code error;
  if (!wire_->output.empty()) wire_->output.erase(0, wire_->socket.write_some(asio::buffer(wire_->output), error));
  if (error && error != asio::error::would_block) return fail(error.message());
  if (!wire_->output.empty() || (wire_->ready && !queued_.empty())) {
    wire_->writing = true;
    wire_->socket.async_wait(tcp::socket::wait_write, then([this](error_code /*the next write tells*/) { write(); }));
  }
  read();
}

void connection::read() {
  const bool due = !awaited_.empty() || handshake_.awaits_reply();
  if (!due && wire_->watched) wire_->watchdog.cancel();
  if (!due && !listening_ && wire_->reading) wire_->socket.cancel();
  if (!(due || listening_) || std::exchange(wire_->reading, true)) return;
  wire_->socket.async_read_some(asio::buffer(wire_->input), then([this](error_code error, std::size_t size) {
                                  wire_->reading = false;
                                  if (error && error != asio::error::operation_aborted) return fail(error.message());
                                  receive(size);
                                }));
}

void connection::receive(std::size_t size) {
  wire_->last_heard = steady_now();
  if (wire_->tls) {
    const store_result<std::string> plain = wire_->tls->open({wire_->input.data(), size});
    if (!plain) return fail({plain.error().fault, target() + ": " + plain.error().message});
    redisReaderFeed(wire_->reader.get(), plain->data(), plain->size());
    enqueue({});
  } else {
    redisReaderFeed(wire_->reader.get(), wire_->input.data(), size);
  }
  for (const std::shared_ptr<wire> used = wire_; wire_ == used;) {
    void* parsed = nullptr;
    if (redisReaderGetReply(wire_->reader.get(), &parsed) != REDIS_OK) return fail("does not speak RESP");
    const bool unsent = !wire_->output.empty() || (wire_->ready && !queued_.empty());
    if (parsed == nullptr) return unsent && !wire_->writing ? write() : read();
    deliver(reply{static_cast<redisReply*>(parsed)});
  }
}

void connection::deliver(reply value) {
  if (demands_login(*value)) {
    for (const auto& each : awaited_) each->sent = false;
    return fail({store_fault::refused, target() + " needs a password (NOAUTH)"});
  }
  if (handshake_.awaits_reply()) {
    const store_result<handshake::step> next = handshake_.hear(*value);
    if (!next) return fail(next.error());
    wire_->ready = *next == handshake::step::ready;
    if (*next != handshake::step::go_to_target) return;
    drop_wire();
    return open();
  }
  if (on_message_ && text_at(*value, 0) == "message") return on_message_(value.get());
  if (awaited_.empty()) return fail("sent a reply that nothing had asked for");
  const auto oldest = std::move(awaited_.front());
  awaited_.pop_front();
  if (oldest->answer) return;
  if (value->type == REDIS_REPLY_ERROR) {
    oldest->answer = error_of(*value);
  } else {
    oldest->answer = std::move(value);
  }
  oldest->changed.notify();
}

void connection::listen(bool on) {
  const std::scoped_lock lock{mutex_};
  listening_ = on;
  if (wire_ && wire_->ready) read();
}

void connection::close(std::string_view why) {
  const std::scoped_lock lock{mutex_};
  if (wire_) wire_->ready = true;  // So that no other Sentinel is tried.
  if (wire_) fail(why);
}

std::string connection::target() const {
  return fmt::format("Redis at {}:{}", handshake_.target().host, handshake_.target().port);
}

void connection::fail(std::string_view why) { fail({store_fault::not_applied, fmt::format("{}: {}", target(), why)}); }

void connection::drop_wire() {
  const auto broken = std::exchange(wire_, nullptr);
  error_code ignored;
  std::ignore = broken->socket.close(ignored);
  broken->watchdog.cancel();
  if (broken->resolver) broken->resolver->cancel();
}

void connection::fail(const store_error& cause) {
  const bool goes_on = !wire_->ready && handshake_.try_another() && !queued_.empty();
  drop_wire();
  if (goes_on) return open();
  for (auto* requests : {&awaited_, &queued_}) {
    for (const auto& each : *requests) {
      if (each->answer) continue;
      each->answer = store_error{each->sent ? store_fault::unknown : cause.fault, cause.message};
      each->changed.notify();
    }
    requests->clear();
  }
  if (on_message_) on_message_(nullptr);
}

}  // namespace fencepost::detail::redis
