#pragma once

#include <fencepost/properties/parts.hpp>

#include "stores/redis/client.hpp"
#include "stores/redis/locks.hpp"
#include "stores/redis/records.hpp"

namespace fencepost::properties::internal {

/// Builds Redis stores from these classes in place of the real ones.
template <class Locks, class Client = detail::redis::client, class Machine = detail::redis::connection_machine>
void plant_redis(parts& tested) {
  // It is to be caught for its bug, and not for a script or a command more than our own driver has.
  tested.own_store = true;
  tested.open_store = [](const parts::executor& executor, std::string_view url, const store_options& options) {
    if (!url.starts_with("redis")) return store::open(executor, url, options);
    const detail::redis::connection_settings link{executor, detail::redis::parse_address(url), options.command_timeout};
    auto machine = std::make_unique<Machine>(link.server, link.command_timeout);
    const auto server =
        std::make_shared<Client>(link, std::make_shared<detail::redis::connection>(link, std::move(machine)));
    const auto records = std::make_shared<detail::redis::records>(server);
    return store{executor, std::make_shared<Locks>(executor, server, options), records, records, options.on_event};
  };
}

}  // namespace fencepost::properties::internal
