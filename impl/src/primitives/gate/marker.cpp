#include "primitives/gate/marker.hpp"

#include "common/fields.hpp"

namespace fencepost::detail {
namespace {

constexpr std::string_view marker_format = "marker/1";

}  // namespace

// A destroyer's end is stored as the time that the record will have left by then, so only the store's clock counts.
marker marker::decode(const record& found) {
  field_reader in{found.value, marker_format};
  marker read{.fingerprint = std::string{in.text()}};
  while (in.more()) {
    const std::string id{in.text()};
    const duration left = found.time_left - duration{in.number()};
    if (left > duration::zero()) read.destroyers.emplace(id, left);
  }
  return in.good() ? read : marker{.damaged = !found.value.empty() && !in.intact()};
}

record_editor::replacement marker::encode(duration lifetime) const {
  if (fingerprint.empty() && destroyers.empty()) return {{}, lifetime};
  for (const auto& [id, left] : destroyers) lifetime = std::max(lifetime, left);
  field_writer out{marker_format};
  out.text(fingerprint);
  for (const auto& [id, left] : destroyers) out.text(id).number((lifetime - left).count());
  return {out.sealed(), lifetime};
}

}  // namespace fencepost::detail
