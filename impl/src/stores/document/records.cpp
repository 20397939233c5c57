#include "stores/document/records.hpp"

#include <fmt/format.h>

#include <charconv>

namespace fencepost::detail::documents {
namespace {

std::string record_id(const std::string& key) { return "record-" + key; }

std::optional<record> record_in(const reading& seen) {
  const document& stored = seen.found;
  record found{.value = stored.body};
  if (stored.length != endless) found.time_left = stored.since + stored.length - seen.now;
  if (seen.etag.empty() || found.time_left <= duration::zero()) return std::nullopt;
  std::from_chars(stored.owner.data(), stored.owner.data() + stored.owner.size(), found.written.value, 16);
  return found;
}

change storing(const record& next, const reading& seen) {
  const bool ends = next.time_left != forever;
  return {.next = document{.owner = fmt::format("{:016x}", next.written.value),
                           .since = seen.now,
                           .length = ends ? std::chrono::ceil<store_time>(next.time_left) : endless,
                           .body = next.value},
          .disposable = ends};
}

/// Says whether `found` has to be written.
bool answer_query(const record_query& query, std::optional<record>& found, bool may_extend) {
  if (query.mode == read_mode::reset || (query.mode == read_mode::claim && !found)) {
    found = record{.written = query.fresh, .time_left = query.lifetime};
    return true;
  }
  if (!found || !may_extend) return false;
  const bool fading_claim = query.mode == read_mode::claim && found->time_left < query.lifetime / 2;
  const duration for_claim = fading_claim ? query.lifetime : duration{};
  const duration again = found->value.empty() ? for_claim : query.keep_for;
  if (again != duration::zero()) found->time_left = again;
  return again != duration::zero();
}

}  // namespace

awaitable<store_result<std::vector<std::optional<record>>>> records::read(const std::vector<record_query>& queries,
                                                                          deadline by) {
  std::vector<std::string> ids;
  ids.reserve(queries.size());
  for (const record_query& query : queries) ids.push_back(record_id(query.key));
  const auto first = co_await driver_->read(ids, by);
  if (!first) co_return first.error();

  std::vector<std::optional<record>> found(queries.size());
  bool wrote = false;
  for (std::size_t index = 0; index < queries.size(); ++index) {
    const bool wrote_before = wrote;
    const driver::decision decide = [&](const reading& seen) -> std::optional<change> {
      std::optional<record>& answer = found[index] = record_in(seen);
      // Whoever came first has just given the record its time, so readers of a hot key do not fight to.
      if (!answer_query(queries[index], answer, &seen == &(*first)[index])) return std::nullopt;
      wrote = true;
      return storing(answer.value_or(record{}), seen);
    };
    const auto done = co_await driver_->edit(ids[index], decide, by, &first->at(index));
    if (!done) co_return store_error{wrote_before ? store_fault::unknown : done.error().fault, done.error().message};
  }
  co_return found;
}

awaitable<store_result<bool>> records::ask(std::string id, const driver::decision& decide, const bool& answer,
                                           deadline by) {
  const auto done = co_await driver_->edit(id, decide, by);
  if (!done) co_return done.error();
  co_return answer;
}

awaitable<store_result<bool>> records::write(const record_write& wanted, deadline by) {
  bool written = false;
  const driver::decision decide = [&](const reading& seen) -> std::optional<change> {
    const std::optional<record> found = record_in(seen);
    written = found && (found->written == wanted.expected || found->written == wanted.fresh);
    if (!found || found->written != wanted.expected) return std::nullopt;
    return storing({wanted.value, wanted.fresh, wanted.lifetime}, seen);
  };
  co_return co_await ask(record_id(wanted.key), decide, written, by);
}

awaitable<store_result<bool>> records::erase(const std::string& key, deadline by) {
  bool existed = false;
  const driver::decision decide = [&](const reading& seen) {
    existed = record_in(seen).has_value();
    return seen.etag.empty() ? std::nullopt : std::optional{change{}};
  };
  co_return co_await ask(record_id(key), decide, existed, by);
}

}  // namespace fencepost::detail::documents
