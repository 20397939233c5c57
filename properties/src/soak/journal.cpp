#include "soak/journal.hpp"

#include <sys/socket.h>
#include <fencepost/model/vocabulary.hpp>

#include "common/fields.hpp"

namespace fencepost::properties::internal {
namespace {

using detail::field_reader;
using detail::field_writer;

constexpr const char* packet_format = "packet";

field_writer packet_about(std::string_view subject, std::uint64_t id) {
  field_writer packet{packet_format};
  packet.text(subject).number(static_cast<std::int64_t>(id));
  return packet;
}

template <class Event>
void add_shared_fields(field_writer& packet, const Event& what) {
  packet.text(what.action).text(what.key).text(what.result).number(static_cast<int>(what.how));
  packet.number(what.start.time.count()).number(what.end.time.count());
}

template <class Event>
Event& read_shared_fields(field_reader& packet, Event& what) {
  what.action = packet.text();
  what.key = packet.text();
  what.result = packet.text();
  what.how = static_cast<model::outcome>(packet.number());
  what.start.time = duration{packet.number()};
  what.end.time = duration{packet.number()};
  return what;
}

template <class Event>
Event& event_at(std::map<std::uint64_t, std::size_t>& places, std::uint64_t id, std::vector<Event>& all) {
  const auto [place, is_new] = places.try_emplace(id, all.size());
  return is_new ? all.emplace_back() : all[place->second];
}

void send_packet(int socket, const field_writer& packet) {
  const std::string bytes = packet.sealed();
  while (send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL) < 0 && errno == EINTR) {
  }
}

}  // namespace

void journal_writer::operation(std::uint64_t id, const model::operation& what) const {
  field_writer packet = packet_about("operation", id);
  add_shared_fields(packet, what);
  packet.text(what.node).number(what.value).number(what.span.count());
  if (what.parent) packet.number(static_cast<std::int64_t>(*what.parent));
  send_packet(socket_, packet);
}

void journal_writer::call(const char* model_name, std::uint64_t id, const model::call& what) const {
  field_writer packet = packet_about(model_name, id);
  add_shared_fields(packet, what);
  packet.text(what.process);
  for (const std::string& each : what.arguments) packet.text(each);
  send_packet(socket_, packet);
}

std::optional<std::int64_t> journal_writer::use_resource(const std::string& key, fencing_token token,
                                                         std::optional<std::int64_t> new_count) const {
  send_packet(socket_, packet_about("resource", token.value).text(key).number(new_count.value_or(-1)));
  std::int64_t count = -1;
  while (recv(socket_, &count, sizeof count, 0) < 0 && errno == EINTR) {
  }
  return count < 0 ? std::nullopt : std::optional{count};
}

void journal::take(source& from, std::string_view packet) {
  field_reader fields{packet, packet_format};
  const std::string subject{fields.text()};
  const auto id = static_cast<std::uint64_t>(fields.number());
  std::vector<model::operation>& operations = report_->history.operations;
  if (subject == "operation") {
    model::operation& what = read_shared_fields(fields, event_at(from.operations, id, operations));
    what.node = fields.text();
    what.value = fields.number();
    what.span = duration{fields.number()};
    if (fields.more()) what.parent = from.operations.at(static_cast<std::uint64_t>(fields.number()));
    from.holds_a_lock = is_any(what, model::res::acquired, model::act::look);
    if (is(what, model::res::acquired)) from.last_grant = what.start.time;
  } else if (subject == "resource") {
    const std::string key{fields.text()};
    const std::int64_t written = fields.number();
    std::int64_t answer = -1;
    const bool accepted =
        guards_[key].access({id}, [&] { answer = counts_[key] = written < 0 ? counts_[key] : written; });
    const model::moment now{std::chrono::steady_clock::now() - origin_};
    if (written >= 0) {
      model::operation write = model::entry{model::act::resource_write, key}
                                   .with(accepted ? model::res::accepted : model::res::refused)
                                   .with(model::field::count, written)
                                   .since(now);
      write.node = "resource";
      write.end = now;
      write.how = model::outcome::ok;
      operations.push_back(std::move(write));
    }
    send(from.socket, &answer, sizeof answer, MSG_NOSIGNAL | MSG_DONTWAIT);
  } else {
    model::call& what = read_shared_fields(fields, event_at(from.calls, id, report_->calls[subject]));
    what.process = fields.text();
    for (what.arguments.clear(); fields.more();) what.arguments.emplace_back(fields.text());
  }
}

void journal::drain(source& from) {
  // A client that died with an answer unread shows as a reset, ahead of the packets that it left.
  for (std::array<char, 4096> packet{};;) {
    const ssize_t size = recv(from.socket, packet.data(), packet.size(), MSG_DONTWAIT);
    if (size > 0) take(from, {packet.data(), static_cast<std::size_t>(size)});
    if (size == 0 || (size < 0 && errno != ECONNRESET)) return;
  }
}

}  // namespace fencepost::properties::internal
