#include "history/findings.hpp"

#include <utility>

namespace fencepost::model::detail {

void findings::blame(std::string message, const selection& involved, std::string excuse) {
  if (!excuse.empty() && !std::exchange(excused_this_one_, true)) {
    --counts_.judged;
    ++counts_.excused;
  }
  if (settled() || (first_ && !excuse.empty())) return;
  first_ = {.message = std::move(message), .excuse = std::move(excuse)};
  for (const operation* each : involved) {
    if (each != nullptr) first_->operations.push_back(id_of(*run_, each));
  }
}

}  // namespace fencepost::model::detail
