#include <hiredis/hiredis.h>

#include <array>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <iomanip>
#include <sstream>

#include "kernel/sidecar.hpp"
#include "servers/redis/deployment.hpp"

namespace fencepost::sim::detail {
namespace {

using boost::asio::ip::tcp;

class redis_session : public std::enable_shared_from_this<redis_session> {
 public:
  redis_session(redis_deployment& deployment, redis_deployment::member& served, tcp::socket socket)
      : deployment_{&deployment}, served_{&served}, socket_{std::move(socket)} {
    ++served_->connections;
    ++deployment_->connections_made;
    socket_.non_blocking(true);
    client_.push = [this](const redis::reply& value) {
      redis::encode(value, output_);
      if (!answering_) flush();
    };
  }
  redis_session(const redis_session&) = delete;
  redis_session& operator=(const redis_session&) = delete;

  ~redis_session() {
    --served_->connections;
    for (const std::string& channel : std::set{client_.channels}) served_->server.unsubscribe(client_, channel);
  }

  void read() {
    socket_.async_read_some(boost::asio::buffer(input_),
                            [self = shared_from_this()](boost::system::error_code error, std::size_t size) {
                              if (!error) self->answer(size);
                            });
  }

 private:
  void answer(std::size_t size) {
    unread_.append(input_.data(), size);
    answering_ = true;
    while (!client_.quitting && next_command()) {
      ++deployment_->commands;
      if (deployment_->options.on_command) deployment_->options.on_command(words_);
      if (const auto reply = redis::execute(served_->awake(), client_, words_)) client_.push(*reply);
    }
    answering_ = false;
    flush();
    if (!client_.quitting) read();
  }

  /// A connection may begin with commands as lines of words, such as a person types.
  bool next_command() {
    while (!sends_arrays_ && !unread_.starts_with('*')) {
      const std::size_t end = unread_.find('\n');
      if (end == std::string::npos) return false;
      std::istringstream line{unread_.substr(0, end)};
      unread_.erase(0, end + 1);
      words_.clear();
      for (std::string word; line >> std::quoted(word);) words_.push_back(word);
      if (!words_.empty()) return true;
    }
    sends_arrays_ = true;
    redisReaderFeed(reader_.get(), unread_.data(), unread_.size());
    unread_.clear();
    return next_array();
  }

  bool next_array() {
    void* parsed = nullptr;
    bool valid = redisReaderGetReply(reader_.get(), &parsed) == REDIS_OK;
    if (valid && parsed == nullptr) return false;
    const std::unique_ptr<redisReply, void (*)(void*)> value{static_cast<redisReply*>(parsed), freeReplyObject};
    valid = valid && value->type == REDIS_REPLY_ARRAY && value->elements > 0;
    words_.resize(valid ? value->elements : 0);
    for (std::size_t index = 0; valid && index < words_.size(); ++index) {
      const redisReply& word = *value->element[index];
      valid = word.type == REDIS_REPLY_STRING;
      if (valid) words_[index].assign(word.str, word.len);
    }
    if (!valid) {
      client_.push(redis::error("ERR Protocol error: expected an array of bulk strings"));
      client_.quitting = true;
    }
    return valid;
  }

  void flush() {
    boost::system::error_code error;
    while (!blocked_ && !error && !output_.empty())
      output_.erase(0, socket_.write_some(boost::asio::buffer(output_), error));
    if (error != boost::asio::error::would_block) return;
    blocked_ = true;
    socket_.async_wait(tcp::socket::wait_write, [self = shared_from_this()](boost::system::error_code failure) {
      self->blocked_ = false;
      if (!failure) self->flush();
    });
  }

  redis_deployment* deployment_;
  redis_deployment::member* served_;
  tcp::socket socket_;
  std::unique_ptr<redisReader, void (*)(redisReader*)> reader_{redisReaderCreate(), redisReaderFree};
  redis::client client_;
  std::array<char, 4096> input_{};
  std::vector<std::string> words_;
  std::string unread_;
  std::string output_;
  bool sends_arrays_ = false;
  bool answering_ = false;
  bool blocked_ = false;
};

}  // namespace

boost::asio::awaitable<void> serve_redis(redis_deployment& deployment, redis_deployment::member& served) {
  tcp::acceptor acceptor{co_await boost::asio::this_coro::executor, {tcp::v6(), deployment.options.port}};
  start_sidecar(acceptor.get_executor(), deployment.options.sidecar);
  for (;;) {
    tcp::socket socket = co_await acceptor.async_accept(boost::asio::use_awaitable);
    std::make_shared<redis_session>(deployment, served, std::move(socket))->read();
  }
}

}  // namespace fencepost::sim::detail
