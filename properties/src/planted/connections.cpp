#include "common/job.hpp"
#include "planted/decorators.hpp"
#include "planted/planted.hpp"
#include "planted/redis_store.hpp"

namespace fencepost::properties::internal {
namespace {

using detail::redis::connection_machine;
using real_client = detail::redis::client;
using real_locks = detail::redis::locks;

struct reply_mixup final : connection_machine {
  using connection_machine::connection_machine;

  void abandon(const std::shared_ptr<detail::redis::request>& left) override {
    connection_machine::abandon(left);
    std::erase(awaited_, left);
  }
};

/// Keeps what it could not send, and sends it once the store is back.
struct queueing_records final : forwarding_records {
  using forwarding_records::forwarding_records;

  awaitable<store_result<std::vector<std::optional<record>>>> read(const std::vector<record_query>& queries,
                                                                   deadline by) override {
    auto answer = co_await forwarding_records::read(queries, by);
    if (!answer && answer.error().fault == store_fault::not_applied) {
      const auto executor = co_await boost::asio::this_coro::executor;
      detail::spawn(executor, send_late(real_, queries));
    }
    co_return answer;
  }

  static awaitable<void> send_late(std::shared_ptr<record_store> records, std::vector<record_query> queries) {
    for (bool sent = false; !sent;) {
      co_await detail::sleep_until(deadline_after(std::chrono::milliseconds{100}));
      sent = (co_await records->read(queries, deadline::max())).has_value();
    }
  }
};

void plant_late_command(parts& tested) {
  tested.own_store = true;
  tested.open_store = [](const parts::executor& executor, std::string_view url, const store_options& options) {
    return decorated<queueing_records>(store::open(executor, url, options), &store::records);
  };
}

struct trusted_dead_socket final : connection_machine {
  using connection_machine::connection_machine;
  [[nodiscard]] std::optional<deadline> silence_limit(deadline /*opened*/) const override { return std::nullopt; }
};

struct noscript_forever final : real_client {
  using real_client::real_client;
  void forget_scripts() override {}
};

struct stuck_on_replica final : real_client {
  using real_client::real_client;
  void leave_replica() override {}
};

}  // namespace

std::vector<planted_bug> connection_bugs() {
  return {{"reply-mixup", "lock", plant_redis<real_locks, real_client, reply_mixup>},
          {"late-command", "lock", plant_late_command},
          {"trusted-dead-socket", "lock", plant_redis<real_locks, real_client, trusted_dead_socket>},
          {"noscript-forever", "lock", plant_redis<real_locks, noscript_forever>},
          {"stuck-on-replica", "lock", plant_redis<real_locks, stuck_on_replica>}};
}

}  // namespace fencepost::properties::internal
