#include "http_clients.hpp"

#include <curl/curl.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <uv.h>

#include <array>
#include <csignal>
#include <memory>

namespace programs {
namespace {

template <class T, class Result>
auto owned(T* made, Result (*release)(T*)) {
  return std::unique_ptr<T, Result (*)(T*)>{made, release};
}

std::size_t append_to(char* bytes, std::size_t /*one*/, std::size_t size, void* body) {
  static_cast<std::string*>(body)->append(bytes, size);
  return size;
}

auto transfer_into(std::string& body, const std::string& host) {
  auto transfer = owned(curl_easy_init(), curl_easy_cleanup);
  curl_easy_setopt(transfer.get(), CURLOPT_URL, ("http://" + host).c_str());
  curl_easy_setopt(transfer.get(), CURLOPT_PROXY, "");
  curl_easy_setopt(transfer.get(), CURLOPT_TIMEOUT_MS, 1000L);
  curl_easy_setopt(transfer.get(), CURLOPT_WRITEFUNCTION, append_to);
  curl_easy_setopt(transfer.get(), CURLOPT_WRITEDATA, &body);
  return transfer;
}

std::string get_by_curl_easy(const std::string& host) {
  std::string body;
  return curl_easy_perform(transfer_into(body, host).get()) == CURLE_OK ? body : "failed";
}

std::string get_by_curl_multi(const std::string& host) {
  std::string body;
  const auto transfer = transfer_into(body, host);
  const auto all = owned(curl_multi_init(), curl_multi_cleanup);
  curl_multi_add_handle(all.get(), transfer.get());
  for (int running = 0; curl_multi_perform(all.get(), &running) == CURLM_OK && running > 0;) {
    curl_multi_poll(all.get(), nullptr, 0, 100, nullptr);
  }
  curl_multi_remove_handle(all.get(), transfer.get());
  return body.empty() ? "failed" : body;
}

std::string get_by_libevent(const std::string& host) {
  const auto base = owned(event_base_new(), event_base_free);
  const auto link = owned(evhttp_connection_base_new(base.get(), nullptr, host.c_str(), 80), evhttp_connection_free);
  std::pair<event_base*, std::string> state{base.get(), "failed"};
  const auto on_answer = [](evhttp_request* answer, void* given) {
    auto& [loop, body] = *static_cast<decltype(state)*>(given);
    event_base_loopbreak(loop);
    if (answer == nullptr || evhttp_request_get_response_code(answer) != HTTP_OK) return;
    evbuffer* const input = evhttp_request_get_input_buffer(answer);
    body.resize(evbuffer_get_length(input));
    evbuffer_remove(input, body.data(), body.size());
  };
  evhttp_make_request(link.get(), evhttp_request_new(on_answer, &state), EVHTTP_REQ_GET, "/");
  const timeval second{1, 0};
  event_base_loopexit(base.get(), &second);
  event_base_dispatch(base.get());
  return state.second;
}

struct uv_exchange {
  static uv_exchange& of(const uv_loop_t* loop) { return *static_cast<uv_exchange*>(loop->data); }

  static void end(uv_loop_t* loop) {
    const auto close_one = [](uv_handle_t* each, void* /*nothing*/) {
      if (uv_is_closing(each) == 0) uv_close(each, nullptr);
    };
    uv_walk(loop, close_one, nullptr);
  }

  static void on_connected(uv_connect_t* done, int status) {
    if (status < 0) return end(done->handle->loop);
    std::string request = "GET / HTTP/1.0\r\n\r\n";
    const uv_buf_t whole{request.data(), request.size()};
    uv_try_write(done->handle, &whole, 1);
    const auto give_room = [](uv_handle_t* socket, std::size_t /*wanted*/, uv_buf_t* room) {
      *room = {of(socket->loop).room.data(), of(socket->loop).room.size()};
    };
    uv_read_start(done->handle, give_room, [](uv_stream_t* socket, ssize_t size, const uv_buf_t* filled) {
      if (size < 0) return end(socket->loop);
      of(socket->loop).answer.append(filled->base, static_cast<std::size_t>(size));
    });
  }

  uv_loop_t loop{};
  uv_tcp_t socket{};
  uv_timer_t limit{};
  uv_connect_t connecting{};
  std::array<char, 256> room{};
  std::string answer;
};

std::string get_by_libuv(const std::string& host) {
  uv_exchange state;
  uv_loop_init(&state.loop);
  state.loop.data = &state;
  uv_getaddrinfo_t name{};
  uv_getaddrinfo(&state.loop, &name, nullptr, host.c_str(), "80", nullptr);
  uv_tcp_init(&state.loop, &state.socket);
  uv_tcp_connect(&state.connecting, &state.socket, name.addrinfo->ai_addr, uv_exchange::on_connected);
  uv_freeaddrinfo(name.addrinfo);
  uv_timer_init(&state.loop, &state.limit);
  uv_timer_start(&state.limit, [](uv_timer_t* limit) { uv_exchange::end(limit->loop); }, 1000, 0);
  uv_run(&state.loop, UV_RUN_DEFAULT);
  uv_loop_close(&state.loop);
  return state.answer.empty() ? "failed" : state.answer.substr(state.answer.rfind('\n') + 1);
}

}  // namespace

std::vector<http_client> http_clients() {
  curl_global_init(CURL_GLOBAL_DEFAULT);
  return {{"libcurl's easy interface", get_by_curl_easy},
          {"libcurl's multi interface", get_by_curl_multi},
          {"libevent", get_by_libevent},
          {"libuv", get_by_libuv}};
}

void serve_hello() {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  const auto base = owned(event_base_new(), event_base_free);
  const auto server = owned(evhttp_new(base.get()), evhttp_free);
  evhttp_bind_socket(server.get(), "0.0.0.0", 80);
  const auto answer = [](evhttp_request* request, void* /*nothing*/) {
    evbuffer_add_printf(evhttp_request_get_output_buffer(request), "hello");
    evhttp_send_reply(request, HTTP_OK, "OK", nullptr);
  };
  evhttp_set_gencb(server.get(), answer, nullptr);
  event_base_dispatch(base.get());
}

}  // namespace programs
